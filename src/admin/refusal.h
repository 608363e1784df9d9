#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "base/parsed.h"
#include "broker/error.h"
#include "net/http/message.h"

namespace waybill::admin {

using http::Refusal;

template <typename... Args>
[[nodiscard]] Refusal bad_request(fmt::format_string<Args...> format, Args&&... args) {
  return {400, "bad_request", fmt::vformat(format, fmt::make_format_args(args...))};
}

[[nodiscard]] inline Refusal not_found() { return {404, "Object Not Found", "Not Found"}; }

[[nodiscard]] inline Refusal unavailable(const std::string& reason) {
  return {503, "service_unavailable", reason};
}

/// RabbitMQ answers 401, not 403, also to a user who is known but not allowed.
[[nodiscard]] inline Refusal not_authorised(const std::string& reason) {
  return {401, "not_authorised", reason};
}

[[nodiscard]] inline Refusal refusal_of(const broker::Error& error) {
  switch (error.fault) {
    case broker::Fault::not_found:
      return {404, "not_found", error.text};
    case broker::Fault::forbidden:
      return not_authorised(error.text);
    case broker::Fault::exhausted:
      return unavailable(error.text);
    default:
      return {400, "bad_request", error.text};
  }
}

[[nodiscard]] inline Refusal refusal_of(const std::string& why) { return bad_request("{}", why); }

/// The value, or else its error thrown as a refusal.
template <typename T, typename E>
T or_refuse(tl::expected<T, E> result) {
  if (!result) {
    throw refusal_of(result.error());
  }
  if constexpr (!std::is_void_v<T>) {
    return std::move(*result);
  }
}

/// The same for work on what the path names, whose absence RabbitMQ tells in other words.
template <typename T>
T or_refuse_in_path(tl::expected<T, broker::Error> result) {
  if (!result && result.error().fault == broker::Fault::not_found) throw not_found();
  return or_refuse(std::move(result));
}

template <typename T>
T& or_not_found(T* found) {
  if (found == nullptr) {
    throw not_found();
  }
  return *found;
}

}  // namespace waybill::admin
