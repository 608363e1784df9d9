#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace waybill::broker {

/// Puts `x-stream-offset` among a message's headers, in memory that it keeps for the next.
class OffsetHeader {
 public:
  /// The properties are in wire form. The result is valid until the next call.
  [[nodiscard]] std::string_view add_to(std::string_view properties, std::int64_t offset);

 private:
  std::string edited_;
};

}  // namespace waybill::broker
