#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// Makes any bytes safe for one line of a terminal or log. Valid UTF-8 stays as it is; control
/// characters and invalid bytes become escapes such as `\n` and `\x1b`.
[[nodiscard]] std::string printable(std::string_view bytes);

[[nodiscard]] bool is_utf8(std::string_view bytes);

/// The start of a text, of at most that many bytes, without half a UTF-8 character at its end.
[[nodiscard]] std::string_view whole_characters(std::string_view text, std::size_t bytes_max);

}  // namespace waybill
