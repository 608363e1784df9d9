#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/parsed.h"

namespace waybill {

/// Reads "500ms", "10s", "1.5m", "7d" or "1h 30m"; a bare number is milliseconds. Never negative.
[[nodiscard]] Parsed<std::chrono::milliseconds> parse_duration(std::string_view text);

/// The shortest exact form that `parse_duration` reads back, such as "90s".
[[nodiscard]] std::string format_duration(std::chrono::milliseconds duration);

/// Reads "512", "64KiB", "1.5 GiB" or "50MB". KB, MB, GB and TB are powers of 1,000.
[[nodiscard]] Parsed<std::uint64_t> parse_bytes(std::string_view text);

/// For people: "128 MiB", "1.5 GiB", rounded to one decimal.
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);

}  // namespace waybill
