#pragma once

#include "broker/queues/consumer.h"
#include "broker/scheduler.h"
#include "broker/settings.h"
#include "broker/timers/due.h"

namespace waybill::broker {

/// When a ready message expires by its own `expiration`.
[[nodiscard, gnu::noinline]] WallTime own_deadline(const Row& row,
                                                   const amqp::Properties& properties);

/// Ends a queue's messages when their time is up.
///
/// A ready row's stamp is when its message first became ready. The queue's TTL is checked at the
/// front of each lane. A message that may expire out of that order also has an expiry entry.
class Expiry {
 public:
  explicit Expiry(Queue& queue);

  /// By the queue's TTL.
  [[nodiscard]] WallTime queue_deadline(const Row& row) const {
    return settings_.message_ttl ? time_of(row.stamp) + *settings_.message_ttl : kNever;
  }
  [[nodiscard]] WallTime deadline_of(const Delivery& delivery) const {
    return std::min(delivery.expires_at, queue_deadline(delivery.row));
  }

  /// Requires that the message has an `expiration`, or the queue a TTL.
  [[gnu::noinline]] void on_ready(const Row& row, const amqp::Properties& properties);
  void on_put_back(const Delivery& delivery);
  void on_settings_changed();
  void close();

  void consider(Due& due) const;
  /// False if it has to wait.
  [[nodiscard]] bool fire(const Due& due);

 private:
  struct Entry;
  /// A retry keeps its first stamp, so a new TTL can end it out of the order of its list. This
  /// goes through the scheduled list and then each lane, and sets their times right.
  struct Review {
    std::size_t list = 0;
    Place after;
    std::int64_t highest_stamp = 0;
  };

  void add(const Entry& entry);
  [[nodiscard]] bool expire(const Entry& entry);
  [[nodiscard]] Progress review(Review& review);
  [[nodiscard]] bool reschedule_retry(const Row& row);

  Queue& queue_;
  const Settings& settings_;
  store::List* entries_;
  WallTime expired_through_;  ///< The latest entry that found its message with a consumer.
  std::optional<Duration> known_ttl_;
};

}  // namespace waybill::broker
