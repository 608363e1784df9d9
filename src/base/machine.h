#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

/// What the machine gives this process. A limit may be on its control group or on any above it,
/// in either version of cgroups. `root` goes before the paths in /proc and /sys.
namespace waybill {

/// The machine's memory, or the least at which a control group throttles or kills.
[[nodiscard]] std::uint64_t available_memory(const std::string& root = "");

/// The cores that it may run on, or the least quota of a control group, rounded up.
[[nodiscard]] std::size_t available_cores(const std::string& root = "");

}  // namespace waybill
