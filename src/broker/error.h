#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <tl/expected.hpp>

namespace waybill::broker {

/// Why the broker has refused something. Each protocol has its own code for it.
enum class Fault : std::uint8_t {
  invalid,    ///< A bad value, or one that contradicts what exists.
  forbidden,  ///< The user lacks the right, or nobody has it.
  not_found,
  locked,       ///< The queue is exclusive to another connection.
  malformed,    ///< No correct client sends this.
  exhausted,    ///< Memory is short. The same request may succeed later.
  unsupported,  ///< A queue of this type cannot do it.
  stalled,      ///< The client holds memory that others wait for, and has stopped moving.
};

struct Error {
  Fault fault = Fault::invalid;
  std::string text;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

/// The failure of any `Result`: `return fail(Fault::not_found, "no queue '{}'", name);`
template <typename... Args>
[[nodiscard, gnu::cold, gnu::noinline]] tl::unexpected<Error> fail(
    Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fault, fmt::vformat(format, fmt::make_format_args(args...))});
}

}  // namespace waybill::broker
