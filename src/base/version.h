#pragma once

#include <string_view>

namespace waybill {

/// Waybill's own release, such as "0.1.0".
[[nodiscard]] std::string_view version();

}  // namespace waybill
