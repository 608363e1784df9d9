#pragma once

#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/work.h"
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
  using Hook =
      boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

 public:
  static constexpr std::size_t kAlwaysWholeBytes = 16U << 10U;

  virtual ~Consumer() = default;

  /// Whether it can take a message now. After a no, it is asked again only after
  /// `Dispatcher::resume`.
  [[nodiscard]] virtual bool has_room() = 0;

  /// Must not call the broker. With `no_ack`, the delivery is already settled.
  virtual void deliver(const Delivery& delivery, const Message& message, bool redelivered) = 0;

  /// Asked before a body over `kAlwaysWholeBytes`. After a no, it is delivered as a stream.
  [[nodiscard]] virtual bool takes_whole(std::size_t /*body_bytes*/) { return true; }

  /// A message as it has been read for this consumer.
  struct Fetched {
    store::Content content;
    std::unique_ptr<store::BodyStream> body;  ///< For `body_stream`.
    bool whole = true;
  };
  [[nodiscard]] Fetched fetch(store::Contents& contents, const Row& row) {
    if (row.body_bytes <= kAlwaysWholeBytes || takes_whole(row.body_bytes)) {
      return {contents.read(row, IfCold::defer)};
    }
    store::Contents::Stream stream = contents.stream(row);
    return {{stream.state, stream.body ? stream.body->head() : ""}, std::move(stream.body), false};
  }

  /// The queue is gone, and has detached this consumer.
  virtual void on_queue_deleted() {}

  /// It is the single active one, and will make way once it has answered all its deliveries. Its
  /// owner then has to call `Dispatcher::resume`.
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
  bool is_link = false;         ///< See `amqp::kLinkName`.

 private:
  friend class Consumers;

  Hook among_all_;
  Hook in_turn_;
  bool outranked_ = false;
};

/// The consumers of one queue, and whose turn it is.
class Consumers {
  /// Higher priorities first, if they count. Equals stay in the order in which they were added.
  struct Ranking {
    bool by_priority = true;
    bool operator()(const Consumer& left, const Consumer& right) const {
      return by_priority && left.priority > right.priority;
    }
  };
  template <Consumer::Hook Consumer::* kHook>
  using Ranked = boost::intrusive::multiset<
      Consumer, boost::intrusive::member_hook<Consumer, Consumer::Hook, kHook>,
      boost::intrusive::compare<Ranking>, boost::intrusive::constant_time_size<false>>;

 public:
  using All = Ranked<&Consumer::among_all_>;

  explicit Consumers(bool single_active)
      : single_active_(single_active), all_(Ranking{single_active}) {}
  Consumers(const Consumers&) = delete;
  Consumers& operator=(const Consumers&) = delete;
  ~Consumers() = default;

  /// In the order in which they came, or with a single active one, by priority.
  [[nodiscard]] const All& all() const { return all_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// Null unless the queue has a single active consumer.
  [[nodiscard]] const Consumer* single_active() const { return active_; }
  [[nodiscard]] bool is_active(const Consumer& consumer) const {
    return !single_active_ || &consumer == active_;
  }
  [[nodiscard]] bool any_in_turn() const { return !turns_.empty(); }
  /// Of those that may have room, one with the highest priority.
  [[nodiscard]] const Consumer* first_in_turn() const {
    return any_in_turn() ? &*turns_.begin() : nullptr;
  }

  /// With `preempts`, a higher priority also takes over from a single active consumer.
  void add(Consumer& consumer, bool preempts);
  void remove(Consumer& consumer);
  /// Removes any one of them. Null if there is none.
  [[nodiscard]] Consumer* remove_any();
  void resume(Consumer& consumer);

  /// The next consumer with room, of the highest priority that has one. Null if none has, or
  /// if the slice has gone on passing over those that have none.
  [[nodiscard]] Consumer* next(WorkMeter& meter) {
    while (!turns_.empty()) {
      if (at_ == turns_.end() || at_->priority != turns_.begin()->priority) at_ = turns_.begin();
      Consumer& consumer = *at_;
      if (consumer.has_room()) return &consumer;
      end_turn(consumer);
      meter.add(cost::kMessage);
      if (meter.slice_is_used()) break;
    }
    return nullptr;
  }
  /// Passes the turn on from the consumer that `next` returned.
  void advance() {
    if (size_ > 1 && at_ != turns_.end()) ++at_;
  }

 private:
  using Turns = Ranked<&Consumer::in_turn_>;

  [[gnu::noinline]] void end_turn(Consumer& consumer);
  void activate_first();

  bool single_active_;
  All all_;
  std::size_t size_ = 0;
  Consumer* active_ = nullptr;
  Turns turns_;  ///< Those that may have room.
  Turns::iterator at_ = turns_.end();
};

}  // namespace waybill::broker
