#pragma once

#include <string>
#include <tl/expected.hpp>

namespace waybill {

/// A value read from a user's text, or a phrase that says what is wrong and what is allowed.
template <typename T>
using Parsed = tl::expected<T, std::string>;

}  // namespace waybill
