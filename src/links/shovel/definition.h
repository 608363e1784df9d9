#pragma once

#include <optional>
#include <string>

#include "links/definitions.h"
#include "links/link.h"

namespace waybill::links {

/// The value of a `shovel` parameter.
struct ShovelDefinition {
  struct Side {
    std::string protocol;  ///< amqp091, local or amqp10.
    Addresses addresses;
    std::string queue;  ///< Empty if it has none.
    std::optional<std::string> exchange;
    std::optional<std::string> routing_key;
    std::string queue_arguments;
    bool predeclared = false;
    std::string amqp10_address;
  };

  [[nodiscard]] static Parsed<ShovelDefinition> parse(const boost::json::value& value);

  [[nodiscard]] bool needs_amqp10() const {
    return source.protocol == "amqp10" || target.protocol == "amqp10";
  }

  Side source;
  Side target;
  AckMode ack_mode = AckMode::on_confirm;
  std::chrono::milliseconds reconnect_delay{};
  std::uint16_t prefetch = 0;
  std::string consumer_tag;
  std::string consumer_arguments;
  std::optional<std::uint64_t> delete_after;
  bool deletes_after_queue_length = false;
  bool adds_forward_headers = false;
  bool adds_timestamp_header = false;
  std::string publish_properties;  ///< In wire form. Empty if it sets none.
};

}  // namespace waybill::links
