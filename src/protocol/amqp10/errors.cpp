#include "protocol/amqp10/errors.h"

#include "base/text.h"
#include "session/rights.h"

namespace waybill::protocol::amqp10 {
namespace {

constexpr std::size_t kErrorTextBytesMax = 400;

std::string_view condition_of(broker::Fault fault) {
  using enum broker::Fault;
  switch (fault) {
    case forbidden:
      return condition::kUnauthorized;
    case not_found:
      return condition::kNotFound;
    case locked:
      return condition::kResourceLocked;
    case malformed:
      return condition::kDecodeError;
    case unsupported:
      return condition::kNotImplemented;
    case stalled:
    case exhausted:
      return condition::kResourceLimitExceeded;
    case invalid:
      break;
  }
  return condition::kPreconditionFailed;
}

}  // namespace

Error error_of(Scope scope, std::string_view condition, std::string_view text) {
  const std::string readable = printable(whole_characters(text, kErrorTextBytesMax));
  return {scope, condition, std::string(whole_characters(readable, kErrorTextBytesMax))};
}

tl::unexpected<Error> refuse(const broker::Error& error, Scope scope) {
  if (session::is_missing_permission(error)) scope = std::max(scope, Scope::session);
  return tl::unexpected(error_of(scope, condition_of(error.fault), error.text));
}

tl::unexpected<Error> refuse_malformed(wire::Type type) {
  return fail(Scope::connection, condition::kDecodeError,
              "malformed {}: a field is missing, or has the wrong type", name_of(type));
}

}  // namespace waybill::protocol::amqp10
