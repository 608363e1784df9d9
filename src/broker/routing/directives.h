#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/types.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/properties.h"

namespace waybill::broker {

/// What the headers of a publish ask of the broker.
struct Directives {
  std::optional<WallTime> due;         ///< In each queue. It may be past.
  std::optional<WallTime> first_run;   ///< Of a recurring message.
  std::optional<amqp::Value> x_delay;  ///< Read only by a delayed exchange.
  std::optional<amqp::Value> schedule_key;
  std::optional<amqp::Value> publish_id;
  bool cancel = false;
  bool moving = false;        ///< See `amqp::kMovingName`.
  bool has_envelope = false;  ///< See `kEnvelopeHeader`.
  std::optional<amqp::Array> cc;
  std::optional<amqp::Array> bcc;

  /// Refuses a bad value with a text that names it.
  [[nodiscard]] Result<> read(amqp::Table headers, WallTime now);

  /// For a dead letter, whose own delay and keys were used up when it was published.
  [[nodiscard]] static Directives of_dead_letter(const amqp::Properties& properties);

  /// How long a delayed exchange holds the message. Requires `x_delay`.
  [[nodiscard]] Result<Duration> exchange_delay() const;

  [[nodiscard]] bool edits_for_queue() const {
    return due || schedule_key || publish_id || bcc || moving;
  }

  /// The properties as a queue stores them. The schedule key stays only while it is `scheduled`.
  [[nodiscard]] std::string properties_for_queue(amqp::Properties properties, bool scheduled) const;

  /// The properties as a delayed exchange stores them.
  [[nodiscard]] static std::string properties_for_exchange(amqp::Properties properties,
                                                           Duration delay);
};

namespace header = amqp::header;

/// A key as text, so that 7 and "7" are the same key in every client's choice of types.
[[nodiscard]] std::string key_text(const amqp::Value& value);

/// The properties without one header, or with it set to `value`.
[[nodiscard]] std::string without_header(amqp::Properties properties, std::string_view name);
[[nodiscard]] std::string with_header(amqp::Properties properties, std::string_view name,
                                      std::int64_t value);
[[nodiscard]] std::string with_header(amqp::Properties properties, std::string_view name,
                                      std::string_view value);

[[nodiscard]] inline std::optional<amqp::Value> find_header(const amqp::Properties& properties,
                                                            std::string_view name) {
  return properties.headers ? properties.headers->find(name) : std::nullopt;
}

}  // namespace waybill::broker
