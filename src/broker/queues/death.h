#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/message.h"
#include "wire/amqp091/properties.h"

/// The history that dead-lettering writes into a message's headers, in RabbitMQ's form.
namespace waybill::broker {

/// The properties of `message` after it has died in `queue`.
[[nodiscard]] std::string record_death(const Message& message, std::string_view queue,
                                       Reason reason, WallTime now);

/// Whether the message has died in `queue` before, and no consumer has rejected it since.
[[nodiscard]] bool would_cycle(const amqp::Properties& properties, std::string_view queue);

/// Where a message last died, and how it had come there.
struct Death {
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
};

[[nodiscard]] std::optional<Death> last_death(const amqp::Properties& properties);

}  // namespace waybill::broker
