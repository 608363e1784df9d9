#pragma once

#include <memory>
#include <span>
#include <vector>

#include "broker/handover/lineage.h"
#include "broker/history/copies.h"
#include "broker/holder.h"
#include "broker/keys.h"
#include "broker/queues/dispatcher.h"
#include "broker/queues/expiry.h"
#include "broker/queues/owed_moves.h"
#include "broker/queues/requeue_watch.h"

namespace waybill::broker {

class ErrorTexts;
class Groups;
class Stream;

constexpr int lane_number(store::ListId list) {
  return static_cast<int>(area_of(list)) - static_cast<int>(Area::ready);
}

inline constexpr int kLaneBits = 8;

/// A second row for a message, in another list. Its stamp also tells the message's lane.
constexpr Row entry_for(Row message, store::ListId list, std::int64_t rank) {
  message.stamp = (message.stamp << kLaneBits) | std::max(lane_number(message.list), 0);
  message.list = list;
  message.rank = rank;
  return message;
}

/// The messages that are ready, in one lane for each priority.
class Queue final : public Holder {
 public:
  Queue(Vhost& vhost, ObjectId id, Declaration declaration);
  ~Queue() override;

  /// Each is null while the queue has no use for it.
  [[nodiscard]] Groups* groups() const { return groups_.get(); }
  [[nodiscard]] Stream* stream() const { return stream_.get(); }
  [[nodiscard]] Pace* find_pace() const { return pace_.get(); }
  [[nodiscard]] const ErrorTexts* find_error_texts() const { return error_texts_.get(); }
  /// These make it if need be.
  [[nodiscard]] Pace& pace();
  [[nodiscard]] ErrorTexts& error_texts();

  [[nodiscard]] Dispatcher& dispatcher() { return dispatcher_; }
  [[nodiscard]] const Consumers& consumers() const { return dispatcher_.consumers(); }
  [[nodiscard]] Expiry& expiry() { return expiry_; }
  [[nodiscard]] RequeueWatch& requeue_watch() { return requeue_watch_; }
  [[nodiscard]] PendingMoves& pending_moves() { return pending_moves_; }
  /// Of the dedupe keys that have come from other brokers.
  [[nodiscard]] Lineages& lineages() { return lineages_; }
  [[nodiscard]] const Lineages& lineages() const { return lineages_; }
  /// See `RequeueWatch::loop`.
  [[nodiscard]] const RequeueLoop* requeue_loop() const;

  [[nodiscard]] store::Tally ready() const;
  [[nodiscard]] store::Tally unacked() const;
  /// Highest priority last.
  [[nodiscard]] std::span<store::List* const> lanes() const { return lanes_; }
  [[nodiscard]] store::List& lane_of(const Row& row) const {
    return *lanes_[lane_number(row.list)];
  }
  /// The reverse of `entry_for`, for a message in a lane.
  [[nodiscard]] Row row_of_entry(Row entry) const {
    entry.list = lanes_[entry.stamp & ((1 << kLaneBits) - 1)]->id();
    entry.rank = 0;
    entry.stamp >>= kLaneBits;
    return entry;
  }
  [[nodiscard]] store::List& lane_for(const amqp::Properties& properties) const {
    if (lanes_.size() == 1) return *lanes_.front();
    const std::size_t priority = properties.priority.value_or(0);
    return *lanes_[std::min(settings().quorum ? priority / 5 : priority, lanes_.size() - 1)];
  }

  /// Where a message goes that is ready since then.
  [[nodiscard]] store::Copy ready_copy(const amqp::Properties& properties, WallTime since) const {
    return stream_ ? copy_in_stream() : store::Copy{&lane_for(properties), 0, ticks(since)};
  }

  /// Counts as use, for `x-expires`.
  void touch();

  [[nodiscard]] bool keeps(const amqp::Properties& properties) const {
    return stored() && (properties.persistent() || settings().quorum || stream_);
  }
  /// Whether it would be past a length limit with that much more.
  [[nodiscard]] bool is_over_limit(store::Tally extra) const {
    const store::Tally total = extra += ready();
    return total.count > settings().max_length || total.body_bytes > settings().max_bytes;
  }
  [[nodiscard]] bool has_room_for(const Message& message) const {
    return !is_over_limit({1, message.body.size});
  }

  /// Takes note of a message that has been added to a lane.
  void on_ready(const Row& row, const Message& message, const amqp::Properties& properties) {
    if (stream_) [[unlikely]] {
      return add_to_stream(row, properties);
    }
    if (groups_) add_to_group(row, message, properties);
    if (settings().limited() || (consumers().any_in_turn() && !dispatcher_.is_scheduled())) {
      dispatcher_.on_grown();
    }
    if (properties.expiration || settings().message_ttl) expiry_.on_ready(row, properties);
    add_keys(row, properties);
  }
  /// Adds a message that needs no routing. Its TTL runs from `since`.
  void make_ready(const Message& message, WallTime since, bool durable);

  void ack(const Delivery& delivery) {
    let_go();
    if (deleted()) return;
    note_activity();
    if (!stream_) store().remove(lane_of(delivery.row), delivery.row, store::Standing::taken);
    store().meter().add(cost::kRow);
    count(&Counters::acked);
    trace(delivery.trace, {Event::acked});
    if (groups_ || pace_) on_acked(delivery.row);
  }

  /// Removes what is ready or scheduled, and returns how many were ready.
  std::uint64_t purge();

  [[nodiscard]] Skip replay(const Row& row, const Message& message) override;

 private:
  [[nodiscard]] Due next_due() override;
  [[nodiscard]] bool fire(const Due& due) override;
  void release(const Row& row, const Message& message) override;
  void on_settings_changed() override;
  void on_deleted() override;
  void on_let_go() override { touch(); }
  void on_parked(const Row& row, const Message& message) override;
  void on_removed(const Row& row, const Message& message) override;
  [[gnu::noinline]] void add_to_group(const Row& row, const Message& message,
                                      const amqp::Properties& properties);
  void add_keys(const Row& row, const amqp::Properties& properties) {
    if (settings().dedupes_by_presence()) mark_present(*this, properties, row);
    if (settings().track) note_copy(*this, properties, row);
  }
  [[nodiscard, gnu::noinline]] store::Copy copy_in_stream() const;
  [[gnu::noinline]] void add_to_stream(const Row& row, const amqp::Properties& properties);
  [[gnu::noinline]] void on_acked(const Row& row);
  void consider_disuse(Due& due) const;

  std::vector<store::List*> lanes_;
  std::unique_ptr<Groups> groups_;
  std::unique_ptr<Pace> pace_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<ErrorTexts> error_texts_;
  Dispatcher dispatcher_{*this};
  Expiry expiry_{*this};
  RequeueWatch requeue_watch_;
  PendingMoves pending_moves_;
  Lineages lineages_;
  Duration last_used_;  ///< The broker's uptime then, which a step of the clock leaves alone.
};

}  // namespace waybill::broker
