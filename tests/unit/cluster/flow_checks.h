#pragma once

#include <map>
#include <optional>
#include <set>

#include "broker/broker.h"
#include "cluster/books.h"
#include "sim/require.h"

namespace waybill::cluster {

inline constexpr std::string_view kGroupedQueue = "grouped";
inline constexpr std::string_view kPacedQueue = "paced";
inline constexpr std::int64_t kPacedPerSecond = 40;
inline constexpr std::int64_t kPacedBurst = 2;

/// What consumers see of the grouped queue, whose keys each allow one message out.
class KeyOrder {
 public:
  void on_publish(Books::Number number, std::uint64_t key) {
    keys_[number] = key;
    unacked_[key].insert(number);
  }

  /// `epoch` is that of the leader. One that has been deposed may not know of it yet.
  void on_delivery(Books& books, Books::Number number, std::uint64_t epoch) {
    const std::uint64_t key = keys_.at(number);
    sim::require(out_.emplace(epoch, key).second, "message {} is out beside another of its key",
                 number);
    for (const Books::Number earlier : unacked_[key]) {
      if (earlier >= number) break;
      const bool came_first = books[earlier].publisher == books[number].publisher;
      sim::require(!came_first, "message {} has overtaken {}", number, earlier);
    }
  }

  /// Its consumer has answered it, or has gone.
  void on_end(Books::Number number, std::uint64_t epoch, bool acked) {
    out_.erase({epoch, keys_.at(number)});
    if (acked) unacked_[keys_.at(number)].erase(number);
  }

 private:
  std::map<Books::Number, std::uint64_t> keys_;
  std::map<std::uint64_t, std::set<Books::Number>> unacked_;  ///< By key.
  std::set<std::pair<std::uint64_t, std::uint64_t>> out_;     ///< Epoch and key.
};

/// Holds one broker's deliveries from the paced queue against a bucket of tokens.
class RateBound {
 public:
  void check(broker::Broker& broker) {
    const broker::Queue* queue = broker.find_vhost("/")->find_queue(kPacedQueue);
    if (queue == nullptr) return;
    // A delivery may be 10 ms early.
    constexpr double kTokensMax = kPacedBurst + (kPacedPerSecond * 0.01);
    const std::chrono::duration<double> passed =
        broker.uptime() - std::exchange(at_, broker.uptime());
    const std::uint64_t delivered = queue->counters().delivered;
    tokens_ = std::min(tokens_ + (passed.count() * kPacedPerSecond), kTokensMax) -
              static_cast<double>(delivered - std::exchange(delivered_, delivered));
    sim::require(tokens_ > -1e-6, "the rate is passed by {} messages", -tokens_);
  }

 private:
  double tokens_ = kPacedBurst + 1;
  Duration at_{};
  std::uint64_t delivered_ = 0;
};

}  // namespace waybill::cluster
