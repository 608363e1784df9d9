#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// The whole of a file. Throws a `std::system_error` that names it.
[[nodiscard]] std::string read_file(const std::string& path);

/// Drops the mark that Windows programs put before UTF-8 text.
[[nodiscard]] inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}
[[nodiscard]] std::string read_standard_input();

}  // namespace waybill
