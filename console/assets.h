#pragma once

#include <optional>
#include <string_view>

namespace waybill::console {

/// One file of the web console. Both views point into the binary and never dangle.
struct Asset {
  std::string_view content_type;
  std::string_view bytes;
};

/// The file at a URL path such as "/" or "/app.js". No file holds anything private.
[[nodiscard]] std::optional<Asset> find_asset(std::string_view path);

/// To be sent with every file: the console loads nothing from elsewhere, runs no inline code,
/// cannot turn a string into markup, and cannot be framed.
inline constexpr std::string_view content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

}  // namespace waybill::console
