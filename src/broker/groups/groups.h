#pragma once

#include <memory>
#include <optional>
#include <string>

#include "broker/groups/key_sweep.h"
#include "broker/groups/regrouping.h"

namespace waybill::broker {

/// Order and fairness by key, for one queue. Its messages stay in their lanes, so counts, limits
/// and expiry work as in any queue. This keeps the index of them by key, and tells the `Turns` of
/// every change.
class Groups {
 public:
  /// Makes `groups` agree with the queue's settings. It is null for a queue that is not grouped.
  static void update(Queue& queue, std::unique_ptr<Groups>& groups);
  /// Drops its index, and makes one from the messages that are there.
  static void regroup(Queue& queue, std::unique_ptr<Groups>& groups);
  /// Drops it from the store too.
  static void remove(Queue& queue, std::unique_ptr<Groups>& groups);

  /// Opens a complete index, or starts a new one.
  Groups(Queue& queue, ObjectId id, bool is_complete);

  [[nodiscard]] const GroupIndex& index() const { return index_; }
  [[nodiscard]] Turns& turns() { return turns_; }
  [[nodiscard]] bool is_regrouping() const { return regrouping_.is_under_way(); }
  /// How many keys have a parked message that is still out.
  [[nodiscard]] std::uint64_t held_keys() const { return sweep_.held_keys(); }

  /// Empty if it is nothing to its group.
  [[nodiscard]] std::optional<Part> part_of(const Row& row, const Message& message) const;

  /// For a message that has been added to a lane, or to the scheduled or parked ones.
  void on_added(const Row& row, const Message& message, const amqp::Properties& properties);
  /// For a scheduled or parked message that has been removed.
  void on_removed(const Row& row, const Message& message);
  /// For a delivery, once its message has been removed or put back.
  void on_settled(const Row& row, bool requeued);

  /// See `Turns::next`.
  [[nodiscard]] Dispatcher::Front next();

 private:
  [[nodiscard]] GroupKey key_of(const Message& message, const amqp::Properties& properties) const;
  void add(const Row& row, const Message& message, const amqp::Properties& properties,
           bool is_taken);
  void on_regrouped();
  void start_over();

  Queue& queue_;
  GroupRule rule_;  ///< The one that it last acted on.
  GroupIndex index_;
  Turns turns_{queue_, index_};
  KeySweep sweep_{queue_, index_, turns_};
  Regrouping regrouping_;
};

}  // namespace waybill::broker
