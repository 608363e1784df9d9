#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// Makes any bytes safe for one line of a terminal or log. Valid UTF-8 stays as it is; control
/// characters and invalid bytes become escapes such as `\n` and `\x1b`.
[[nodiscard]] std::string printable(std::string_view bytes);

[[nodiscard]] bool is_utf8(std::string_view bytes);

}  // namespace waybill
