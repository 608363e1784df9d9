#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

/// Bytes as text, for JSON and URLs.
namespace waybill::admin {

/// Fit for a JSON string: UTF-8 stays as it is, and in anything else bytes become escapes.
[[nodiscard]] std::string as_text(std::string_view bytes);

[[nodiscard]] std::string to_base64(std::string_view bytes);
/// Line breaks are allowed.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

/// Escapes all but letters, digits and `-._~`.
[[nodiscard]] std::string percent_encoded(std::string_view bytes);

}  // namespace waybill::admin
