#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "broker/history/trace.h"
#include "broker/message.h"
#include "store/body_stream.h"

namespace waybill::broker {

/// A message that has been taken from its queue. It must be acked or given back exactly once.
struct Delivery {
  Queue* queue = nullptr;
  Row row;
  Tries tries;
  WallTime expires_at = kNever;  ///< By its own `expiration`.
  TraceKey trace{};
};

/// Where a queue sends its messages. Its owner detaches it before destroying it.
class Consumer {
 public:
  static constexpr std::size_t kAlwaysWholeBytes = 32U << 10U;

  virtual ~Consumer() = default;

  /// Whether it can take a message now. After a no, it is asked again only after `Queue::resume`.
  [[nodiscard]] virtual bool has_room() = 0;

  /// Must not call the broker. With `no_ack`, the delivery is already settled.
  virtual void deliver(const Delivery& delivery, const Message& message, bool redelivered) = 0;

  /// Asked before a body over `kAlwaysWholeBytes`. After a no, it is delivered as a stream.
  [[nodiscard]] virtual bool takes_whole(std::size_t /*body_bytes*/) { return true; }

  /// The queue is gone, and has detached this consumer.
  virtual void on_queue_deleted() {}

  /// It is the single active one, and will make way once it has answered all its deliveries. Its
  /// owner then has to call `Queue::resume`.
  [[nodiscard]] bool is_outranked() const { return outranked_; }

  /// What its deliveries count as.
  [[nodiscard]] std::uint64_t Counters::* counter() const {
    if (attached) return no_ack ? &Counters::pushed_no_ack : &Counters::pushed;
    return no_ack ? &Counters::got_no_ack : &Counters::got;
  }

  /// Set for the length of a `deliver` whose message lacks its body. The consumer takes it.
  std::unique_ptr<store::BodyStream> body_stream;

  std::string tag;
  std::int64_t priority = 0;
  std::uint32_t unacked = 0;                         ///< Kept by its owner.
  MessageId attached_before = store::kLastPlace.id;  ///< Set by its queue.
  bool no_ack = false;
  bool exclusive = false;
  bool attached = false;  ///< Set by its queue. One that is not takes messages as basic.get does.
  bool wants_ttl_left = false;  ///< See `amqp::kTtlLeftName`.

 private:
  friend class Consumers;

  bool in_turn_ = false;
  bool outranked_ = false;
};

/// The consumers of one queue, and whose turn it is.
class Consumers {
 public:
  explicit Consumers(bool single_active) : single_active_(single_active) {}

  /// In the order in which they came. With a single active one: that, then the rest by priority.
  [[nodiscard]] const std::vector<Consumer*>& all() const { return all_; }
  [[nodiscard]] bool is_active(const Consumer& consumer) const {
    return !single_active_ || &consumer == all_.front();
  }
  [[nodiscard]] bool any_in_turn() const { return !turns_.empty(); }

  /// With `preempts`, a higher priority also takes over from a single active consumer.
  void add(Consumer& consumer, bool preempts);
  void remove(Consumer& consumer);
  void resume(Consumer& consumer);

  /// The next consumer with room, of the highest priority that has one. Null if none has.
  [[nodiscard]] Consumer* next() {
    while (!turns_.empty()) {
      if (at_ >= turns_.size() || turns_[at_]->priority != turns_.front()->priority) at_ = 0;
      if (turns_[at_]->has_room()) return turns_[at_];
      drop_turn(at_);
    }
    return nullptr;
  }

  /// Passes the turn on from the consumer that `next` returned.
  void advance() { ++at_; }

 private:
  [[nodiscard]] std::vector<Consumer*>::iterator place_in_line(const Consumer& consumer);
  void end_turn(Consumer& consumer);
  void drop_turn(std::size_t index);

  bool single_active_;
  std::vector<Consumer*> all_;
  std::vector<Consumer*> turns_;  ///< Those that may have room, highest priority first.
  std::size_t at_ = 0;
};

}  // namespace waybill::broker
