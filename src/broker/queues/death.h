#pragma once

#include <cstdint>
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

/// How often its history says that it was rejected, or has spent a delivery limit.
[[nodiscard]] std::uint32_t deaths_by_consumers(const Message& message);

/// Where a message died, and how it had come there.
struct Death {
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  std::string_view reason;
  std::optional<std::uint64_t> epoch_seconds;
};

/// The last death by a reject or a delivery limit, or else the last of all. Later ones are often
/// only the expiries of a wait queue. A reject in the queue that it is `now_in` does not count.
[[nodiscard]] std::optional<Death> death_to_undo(const amqp::Properties& properties,
                                                 std::string_view now_in);

struct Address {
  std::string_view exchange;
  std::string_view routing_key;
};

/// Where a message had been published that Spring gave up on and published to an error queue.
[[nodiscard]] std::optional<Address> original_address(const amqp::Properties& properties);

/// Whether it came to `now_in` because another queue or its consumer gave it up. One that has only
/// expired has not: that is also how a wait queue hands on a healthy message.
[[nodiscard]] bool has_failed_elsewhere(const amqp::Properties& properties,
                                        std::string_view now_in);

}  // namespace waybill::broker
