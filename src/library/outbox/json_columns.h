#pragma once

#include <string>
#include <string_view>

#include "waybill/message.h"

/// The `headers` and `properties` columns. An empty text stands for NULL. Each call throws
/// `std::invalid_argument`, naming the field at fault.
namespace waybill::outbox {

[[nodiscard]] std::string write_headers(const Message& message);
[[nodiscard]] std::string write_properties(const Message& message);

void read_headers(std::string_view json, Message& message);
void read_properties(std::string_view json, Message& message);

}  // namespace waybill::outbox
