#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace waybill::access {

/// Unpredictable bytes, fit for secrets.
[[nodiscard]] std::string random_bytes(std::size_t count);

/// HMAC-SHA256.
[[nodiscard]] std::string keyed_digest(std::string_view key, std::string_view text);

/// Takes the same time wherever the two differ.
[[nodiscard]] bool same_secret(std::string_view one, std::string_view other);

}  // namespace waybill::access
