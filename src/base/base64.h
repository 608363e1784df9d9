#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace waybill {

[[nodiscard]] std::string to_base64(std::string_view bytes);
/// Padding is optional, and line breaks are skipped.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

/// The form for URLs, which has `-` and `_`, and no padding.
[[nodiscard]] std::string to_base64_url(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64_url(std::string_view text);

}  // namespace waybill
