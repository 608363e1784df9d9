#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/error.h"
#include "wire/amqp10/performatives.h"

namespace waybill::protocol::amqp10 {

namespace wire = waybill::amqp10;

namespace condition {
inline constexpr std::string_view kConnectionForced = "amqp:connection:forced";
inline constexpr std::string_view kDecodeError = "amqp:decode-error";
inline constexpr std::string_view kFramingError = "amqp:connection:framing-error";
inline constexpr std::string_view kHandleInUse = "amqp:session:handle-in-use";
inline constexpr std::string_view kIllegalState = "amqp:illegal-state";
inline constexpr std::string_view kInvalidField = "amqp:invalid-field";
inline constexpr std::string_view kMessageSizeExceeded = "amqp:link:message-size-exceeded";
inline constexpr std::string_view kNotAllowed = "amqp:not-allowed";
inline constexpr std::string_view kNotFound = "amqp:not-found";
inline constexpr std::string_view kNotImplemented = "amqp:not-implemented";
inline constexpr std::string_view kPreconditionFailed = "amqp:precondition-failed";
inline constexpr std::string_view kResourceDeleted = "amqp:resource-deleted";
inline constexpr std::string_view kResourceLimitExceeded = "amqp:resource-limit-exceeded";
inline constexpr std::string_view kResourceLocked = "amqp:resource-locked";
inline constexpr std::string_view kUnattachedHandle = "amqp:session:unattached-handle";
inline constexpr std::string_view kUnauthorized = "amqp:unauthorized-access";
inline constexpr std::string_view kWindowViolation = "amqp:session:window-violation";
}  // namespace condition

/// What an error ends. One of a delivery that is already settled ends its link.
enum class Scope : std::uint8_t { delivery, link, session, connection };

struct Error {
  Scope scope = Scope::link;
  std::string_view condition;
  std::string text;

  [[nodiscard]] wire::Condition on_wire() const { return {condition, text}; }
};

template <typename T = void>
using Result = tl::expected<T, Error>;

/// Its text is valid UTF-8, and short enough for the smallest frame.
[[nodiscard]] Error error_of(Scope scope, std::string_view condition, std::string_view text);

template <typename... Args>
[[nodiscard, gnu::cold, gnu::noinline]] tl::unexpected<Error> fail(
    Scope scope, std::string_view condition, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(
      error_of(scope, condition, fmt::vformat(format, fmt::make_format_args(args...))));
}

/// The broker's error with its condition. A missing permission ends the session, whatever `scope`.
[[nodiscard, gnu::cold, gnu::noinline]] tl::unexpected<Error> refuse(const broker::Error& error,
                                                                     Scope scope = Scope::link);
[[nodiscard, gnu::cold, gnu::noinline]] tl::unexpected<Error> refuse_malformed(wire::Type type);

/// Checks it to every depth first.
template <typename Performative>
[[nodiscard]] Result<Performative> decode(const wire::Value& value, int nesting_max) {
  if (const auto valid = validate(value, nesting_max); !valid) {
    return fail(Scope::connection, condition::kDecodeError, "malformed {}: {}",
                name_of(type_of(value)), valid.error());
  }
  Performative performative;
  if (!performative.read(value)) return refuse_malformed(type_of(value));
  return performative;
}

}  // namespace waybill::protocol::amqp10
