#pragma once

#include <cstdint>
#include <string_view>

#include "admin/call.h"

/// About how much memory the broker holds for a definition, so that a change which adds many can be
/// refused before it starts.
namespace waybill::admin {

inline constexpr std::uint64_t kHolderBytes = 2048;
inline constexpr std::uint64_t kVhostBytes = 6 * kHolderBytes;
inline constexpr std::uint64_t kRecordBytes = 512;  ///< A binding, policy, user or permission.
inline constexpr std::uint64_t kPriorityBytes = 512;
inline constexpr std::uint64_t kGroupingBytes = 4096;

/// The catalog has the value a second time.
[[nodiscard]] inline std::uint64_t footprint_of(const broker::Parameter& parameter) {
  return kRecordBytes + (2 * parameter.value.size());
}

[[nodiscard]] bool groups_queues(const broker::Policy& policy);

/// Throws unless `memory-max` has room for that. `outcome` starts the refusal.
void require_room(const Call& call, std::uint64_t bytes, std::string_view outcome);

}  // namespace waybill::admin
