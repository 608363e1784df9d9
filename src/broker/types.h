#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "broker/error.h"
#include "store/types.h"

namespace waybill::broker {

using store::IfCold;
using store::MessageId;
using store::Place;
using store::Row;

class Broker;
class Consumer;
class Exchange;
class Holder;
class Queue;
class Vhost;

/// Names a queue, exchange or vhost for good. It is random, so one that is declared again shares
/// nothing with the one that was deleted.
enum class ObjectId : std::uint64_t {};
constexpr std::uint64_t raw(ObjectId id) { return static_cast<std::uint64_t>(id); }
inline constexpr unsigned kObjectIdBits = 47;

/// The longest delay, wait or lifetime.
inline constexpr Duration kLongestDelay = std::chrono::days(3652);

/// RabbitMQ's limit on a TTL.
inline constexpr std::chrono::milliseconds kLongestLifetime = std::chrono::days(3650);

struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const {
    return std::hash<std::string_view>{}(text);
  }
};

template <typename T>
using StringMap = boost::unordered_flat_map<std::string, T, StringHash, std::equal_to<>>;

/// One policy of each tier may apply to a queue. Only an administrator sets an operator policy.
enum class Tier : std::uint8_t { policy, operator_policy };
inline constexpr std::array kTiers = {Tier::policy, Tier::operator_policy};

constexpr std::string_view name_of(Tier tier) {
  return tier == Tier::policy ? "policy" : "operator policy";
}

/// One `T` for each tier.
template <typename T>
class ByTier {
 public:
  [[nodiscard]] T& operator[](Tier tier) { return each_[static_cast<std::size_t>(tier)]; }
  [[nodiscard]] const T& operator[](Tier tier) const {
    return each_[static_cast<std::size_t>(tier)];
  }
  [[nodiscard]] bool operator==(const ByTier&) const = default;

 private:
  std::array<T, kTiers.size()> each_{};
};

/// Why a message died or was parked. Stored on disk by number.
enum class Reason : std::uint8_t {
  none = 0,
  rejected = 1,
  expired = 2,
  maxlen = 3,
  delivery_limit = 4,
  unroutable = 5,
  refused = 6,
  cycle = 7,
  damaged = 8,
};

constexpr std::string_view name_of(Reason reason) {
  constexpr std::string_view kNames[] = {"",        "rejected",       "expired",
                                         "maxlen",  "delivery_limit", "unroutable",
                                         "refused", "cycle",          "damaged"};
  return kNames[static_cast<std::size_t>(reason)];
}

/// Why an action on messages left one where it was.
enum class Skip : std::uint8_t { none, full, unroutable, unknown, not_dead_letter };

constexpr std::string_view name_of(Skip skip) {
  constexpr std::string_view kNames[] = {"", "full", "unroutable", "unknown", "not_dead_letter"};
  return kNames[static_cast<std::size_t>(skip)];
}

/// Counts since the broker started.
struct Counters {
  std::uint64_t published = 0;
  std::uint64_t delivered = 0;  ///< By basic.deliver and basic.get, with or without acks.
  std::uint64_t pushed = 0;     ///< These four add up to `delivered`.
  std::uint64_t pushed_no_ack = 0;
  std::uint64_t got = 0;
  std::uint64_t got_no_ack = 0;
  std::uint64_t redelivered = 0;
  std::uint64_t acked = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t expired = 0;
  std::uint64_t dead_lettered = 0;
  std::uint64_t parked = 0;
  std::uint64_t damaged = 0;  ///< Those of them that failed their checksum.
  std::uint64_t unroutable = 0;
  std::uint64_t runs = 0;  ///< Of recurring messages.
  std::uint64_t runs_skipped = 0;
  std::uint64_t taken_in = 0;   ///< Publishes to an exchange.
  std::uint64_t routed_on = 0;  ///< Those of them that reached something.
};

}  // namespace waybill::broker
