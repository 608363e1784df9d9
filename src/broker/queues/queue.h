#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/holder.h"
#include "broker/queues/consumer.h"

namespace waybill::broker {

/// A message that keeps being requeued at once.
struct RequeueLoop {
  MessageId id = 0;
  std::uint64_t returns = 0;
  WallTime last;
  std::optional<std::string> message_id;
};

/// The messages that are ready, in one lane for each priority, and the consumers that take them.
///
/// A ready row's stamp is when its message first became ready. The queue's TTL is checked at the
/// front of each lane; a message that may expire out of that order also has an expiry entry.
class Queue final : public Holder {
 public:
  Queue(Vhost& vhost, ObjectId id, Declaration declaration);

  [[nodiscard]] store::Tally ready() const;
  [[nodiscard]] store::Tally unacked() const;
  [[nodiscard]] const Consumers& consumers() const { return consumers_; }
  [[nodiscard]] bool in_use_elsewhere() const override { return deliveries_ > 0; }

  /// Highest priority last.
  [[nodiscard]] std::span<store::List* const> lanes() const { return lanes_; }

  /// Null unless one message has been requeued many times, and was again in the last ten seconds.
  [[nodiscard]] const RequeueLoop* requeue_loop() const;

  /// Counts as use, for `x-expires`.
  void touch();

  [[nodiscard]] bool keeps(const amqp::Properties& properties) const {
    return stored() && (properties.persistent() || settings_.quorum);
  }

  /// Whether one more ready message would keep it within its length limits.
  [[nodiscard]] bool has_room_for(std::size_t body_bytes) const {
    return !is_over({1, body_bytes});
  }

  [[nodiscard]] store::List& lane_for(const amqp::Properties& properties) const {
    if (lanes_.size() == 1) return *lanes_.front();
    const std::size_t priority = properties.priority.value_or(0);
    return *lanes_[std::min(settings_.quorum ? priority / 5 : priority, lanes_.size() - 1)];
  }

  /// Takes note of a message that has been added to a lane.
  void on_ready(const Row& row, const amqp::Properties& properties) {
    if (properties.expiration || settings_.message_ttl) set_expiry(row, properties);
    if (settings_.dedupes_by_presence()) mark_present(*this, properties, row);
    if (settings_.limited() || consumers_.any_in_turn()) make_runnable();
  }

  [[nodiscard]] Result<> attach(Consumer& consumer);

  /// Leaves an auto-delete queue in place: see `Vhost::detach`.
  void detach(Consumer& consumer);

  /// Says that a consumer may have room again.
  void resume(Consumer& consumer);

  enum class Progress : std::uint8_t {
    done,
    empty,
    more,     ///< Stopped to let others run.
    waiting,  ///< For the disk. Try again on a later turn.
  };

  /// Hands the next message to `consumer`, whether or not that is attached.
  [[nodiscard]] Progress take(Consumer& consumer);

  /// Whether the next message cannot be taken until the cluster has more nodes in sync.
  [[nodiscard]] bool withholds() const;

  /// Delivers what the consumers have room for, and drops what is over the length limit.
  [[nodiscard]] Progress run();

  void ack(const Delivery& delivery) {
    --deliveries_;
    if (deleted()) return;
    note_activity();
    store_.remove(lane_of(delivery.row), delivery.row, store::Standing::taken);
    count(&Counters::acked);
    trace(delivery.trace, {Event::acked});
  }

  /// Requeues a delivery if that needs no copy of its message. If not, `move_back` must follow.
  [[nodiscard]] bool put_back(const Delivery& delivery, Return how);

  /// Holds a delivery for its retry, or dead-letters, parks or drops it.
  void move_back(const Delivery& delivery, Return how);

  /// Removes what is ready or scheduled, and returns how many were ready.
  std::uint64_t purge();

  /// Sends a message on to the dead-letter exchange, or parks or drops it. The caller removes it.
  void dead_letter(const Message& message, Reason reason, bool durable);

  [[nodiscard]] Skip replay(const Row& row, const Message& message) override;
  void discard_parked(const Row& row, const Message& message) override;

  /// Sends a ready message back to the queue where it last died.
  [[nodiscard]] Skip replay_dead_letter(const Row& row, const Message& message,
                                        const std::function<bool(std::string_view)>& may_write_to);

  [[nodiscard]] Due next_due() override;
  [[nodiscard]] bool fire(const Due& due) override;

  bool runnable = false;  ///< In one of the broker's lists.

 private:
  [[nodiscard]] bool is_over(store::Tally extra) const {
    const store::Tally total = extra += ready();
    return total.count > settings_.max_length || total.body_bytes > settings_.max_bytes;
  }
  static int lane_number(store::ListId list) {
    return static_cast<int>(area_of(list)) - static_cast<int>(Area::ready);
  }
  [[nodiscard]] store::List& lane_of(const Row& row) const {
    return *lanes_[lane_number(row.list)];
  }
  [[nodiscard]] store::List* next_lane() const;
  void make_runnable();
  /// `properties` is where the new ones are kept.
  void tell_ttl_left(const Delivery& delivery, Message& message, std::string& properties) const;
  void hand_over(Consumer& consumer, store::List& lane, Delivery& delivery, Message& message);
  [[nodiscard]] Progress trim();

  // Expiry.
  [[nodiscard]] WallTime queue_deadline(const Row& row) const {
    return settings_.message_ttl ? time_of(row.stamp) + *settings_.message_ttl : kNever;
  }
  [[nodiscard]] static WallTime own_deadline(const Row& row, const amqp::Properties& properties);
  void set_expiry(const Row& row, const amqp::Properties& properties);
  void add_expiry_entry(const Row& row, WallTime at, std::int64_t ready_since);
  [[nodiscard]] bool expire(const Row& entry);

  /// Ends a waiting message, which is at the front of `due_from`. False if that has to wait.
  [[nodiscard]] bool kill(const store::List& due_from, const Row& row, Reason reason);
  void consider_disuse(Due& due) const;

  /// A retry keeps its first stamp, so a new TTL can end it out of the order of its list. This
  /// goes through the scheduled list and then each lane, and sets their times right.
  struct TtlReview {
    std::size_t list = 0;
    Place after;
    std::int64_t highest_stamp = 0;
  };
  void start_ttl_review();
  [[nodiscard]] Progress review_ttl(TtlReview& review);

  /// Whether a message that dies this way is parked if there is no dead-letter exchange.
  [[nodiscard]] bool parks(Reason reason) const {
    return reason == Reason::delivery_limit ||
           (reason == Reason::rejected && settings_.retry.on_reject == OnReject::park);
  }

  // Returns.
  struct Verdict {
    Tries tries;
    WallTime deadline;
    Reason death = Reason::none;
  };
  [[nodiscard]] Verdict judge(const Delivery& delivery, Return how) const;
  void note_requeue(const Delivery& delivery);
  void schedule_retry(const Row& row, Message message, WallTime deadline);

  /// Adds a message that comes from another of this queue's lists.
  void make_ready(const Message& message, WallTime since, bool durable);

  void release(const Row& row, const Message& message) override;
  void on_settings_changed() override;
  void on_deleted() override;
  void on_let_go() override { touch(); }

  std::vector<store::List*> lanes_;
  store::List* expiries_;
  Consumers consumers_;
  std::uint64_t deliveries_ = 0;
  std::uint32_t high_in_a_row_ = 0;
  WallTime expired_through_;  ///< The latest expiry entry that found its message with a consumer.
  Duration last_used_;        ///< The broker's uptime then, which a step of the clock leaves alone.
  std::optional<Duration> known_ttl_ = settings_.message_ttl;
  RequeueLoop loop_;
};

}  // namespace waybill::broker
