#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace waybill::amqp {

enum class ReplyCode : std::uint16_t {
  success = 200,
  content_too_large = 311,
  no_route = 312,
  no_consumers = 313,
  connection_forced = 320,
  invalid_path = 402,
  access_refused = 403,
  not_found = 404,
  resource_locked = 405,
  precondition_failed = 406,
  frame_error = 501,
  syntax_error = 502,
  command_invalid = 503,
  channel_error = 504,
  unexpected_frame = 505,
  resource_error = 506,
  not_allowed = 530,
  not_implemented = 540,
  internal_error = 541,
};

/// The name that starts a reply text, such as "NOT_FOUND".
[[nodiscard]] std::string_view name_of(ReplyCode code);

/// Whether the code closes the whole connection, and not one channel.
[[nodiscard]] constexpr bool closes_connection(ReplyCode code) {
  return code >= ReplyCode::frame_error || code == ReplyCode::connection_forced ||
         code == ReplyCode::invalid_path;
}

struct Error {
  ReplyCode code = ReplyCode::internal_error;
  std::string text;  ///< Without the code's name.

  /// As clients expect it in a close: "NOT_FOUND - no queue 'a' in vhost '/'".
  [[nodiscard]] std::string reply_text() const;

  bool operator==(const Error&) const = default;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

[[nodiscard, gnu::cold]] tl::unexpected<Error> vfail(ReplyCode code, fmt::string_view format,
                                                     fmt::format_args args);

/// The failure of any `Result`: `return fail(ReplyCode::not_found, "no queue '{}'", name);`
template <typename... Args>
[[nodiscard]] tl::unexpected<Error> fail(ReplyCode code, fmt::format_string<Args...> format,
                                         Args&&... args) {
  return vfail(code, format, fmt::make_format_args(args...));
}

}  // namespace waybill::amqp
