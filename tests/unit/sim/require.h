#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace waybill::sim {

/// Ends a simulation at the first difference from its model, however deep the call.
template <typename... Args>
void require(bool holds, fmt::format_string<Args...> problem, Args&&... args) {
  if (!holds) throw std::logic_error(fmt::vformat(problem, fmt::make_format_args(args...)));
}

}  // namespace waybill::sim
