#pragma once

#include <string>
#include <string_view>
#include <vector>

/// How users and rights are stored: as lists of fields, each written as LENGTH:BYTES.
namespace waybill::access {

using Fields = std::vector<std::string_view>;

[[nodiscard]] std::string pack(const Fields& fields);
[[nodiscard]] std::vector<std::string> unpack(std::string_view bytes);

}  // namespace waybill::access
