#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace waybill {

/// Empty unless it is a number from 0 to 65535. Boost.URL lets a greater one wrap around.
[[nodiscard]] inline std::optional<std::uint16_t> parse_port(std::string_view digits) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  return error == std::errc() && end == digits.end() ? std::optional(port) : std::nullopt;
}

}  // namespace waybill
