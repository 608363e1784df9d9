#pragma once

#include <string>
#include <string_view>

#include "base/base64.h"
#include "base/text.h"

/// Bytes as text, for JSON and URLs.
namespace waybill::admin {

/// Fit for a JSON string: UTF-8 stays as it is, and in anything else bytes become escapes.
[[nodiscard]] std::string as_text(std::string_view bytes);

/// Escapes all but letters, digits and `-._~`.
[[nodiscard]] std::string percent_encoded(std::string_view bytes);

}  // namespace waybill::admin
