#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/error.h"
#include "wire/amqp091/properties.h"

namespace waybill::broker {

/// The part of a message that an exchange routes by, where that is not the routing key.
class ShardKey {
 public:
  /// From an exchange's routing type and its arguments. Empty if it goes by the routing key.
  [[nodiscard]] static Result<std::optional<ShardKey>> of(std::string_view type,
                                                          amqp::Table arguments);

  /// Empty if the message lacks that part.
  [[nodiscard]] std::string in(const amqp::Properties& properties) const;

  bool operator==(const ShardKey&) const = default;

 private:
  /// The first three are the values of `hash-property`.
  enum class Part : std::uint8_t { message_id, correlation_id, timestamp, header };

  explicit ShardKey(Part part, std::string_view header = {}) : part_(part), header_(header) {}

  Part part_;
  std::string header_;
};

}  // namespace waybill::broker
