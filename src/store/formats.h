#pragma once

#include <cstdint>
#include <string_view>

/// One number versions all that Waybill stores and all that its nodes send each other.
namespace waybill::store {

/// The oldest format that this build writes. It reads every earlier one too.
inline constexpr std::uint16_t kFormatVersion = 2;

/// The newest format that this build reads and writes.
[[nodiscard]] std::uint16_t newest_format();

/// Stops the store if `file` was written by a later release.
void require_known_format(std::uint16_t version, std::string_view file);

}  // namespace waybill::store
