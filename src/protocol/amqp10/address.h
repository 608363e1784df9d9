#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/amqp10/errors.h"

namespace waybill::protocol::amqp10 {

inline constexpr std::string_view kManagementAddress = "/management";

/// Where an address leads. A queue is a routing key of the default exchange.
struct Address {
  std::string exchange;
  std::string routing_key;

  [[nodiscard]] bool is_queue() const { return exchange.empty(); }
  /// Takes `/exchanges/X/KEY`, `/exchanges/X`, `/queues/Q`, and a queue's bare name.
  [[nodiscard]] static Result<Address> parse(std::string_view text);
};

/// A percent-encoded name or key. Empty if it is malformed, or longer than names may be.
[[nodiscard]] std::optional<std::string> decode_name(std::string_view encoded);
[[nodiscard]] std::string encode_name(std::string_view name);

}  // namespace waybill::protocol::amqp10
