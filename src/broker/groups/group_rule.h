#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/message.h"
#include "broker/queues/rate.h"

namespace waybill::broker {

/// The hash of a group's key. Two keys with one hash share a group, which keeps the order of both.
using GroupKey = std::int64_t;
/// For the messages that have no key. They share a turn, and have no limit, rate or hold.
inline constexpr GroupKey kNoGroupKey = 0;

/// Where in a message its group's key is.
class KeySource {
 public:
  /// Reads the value of `x-group-by`.
  [[nodiscard]] static std::optional<KeySource> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  /// Empty if it has none. The digits of a number are kept in `storage`.
  [[nodiscard]] std::string_view key_in(const Message& message, const amqp::Properties& properties,
                                        std::string& storage) const;

  bool operator==(const KeySource&) const = default;

 private:
  enum class Field : std::uint8_t { routing_key, correlation_id, app_id, type, header };

  Field field_{};
  std::string header_;
};

/// A queue's settings for order and fairness by key.
struct GroupRule {
  enum class OnPark : std::uint8_t { hold, go_on };

  std::optional<KeySource> by;
  std::optional<std::uint64_t> given_concurrency;
  std::optional<OnPark> on_park;
  std::optional<Rate> rate;

  bool operator==(const GroupRule&) const = default;

  /// How many messages of a key may be out. 0 is no limit.
  [[nodiscard]] std::uint64_t concurrency() const { return given_concurrency.value_or(1); }
  [[nodiscard]] bool holds() const {
    return on_park ? on_park == OnPark::hold : concurrency() == 1;
  }
};

}  // namespace waybill::broker
