#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/inspection/actions.h"
#include "broker/settings.h"

/// What the manual promises, done in the plainest way: one list of messages, searched each time.
namespace waybill::model {

using broker::OnReject;
using broker::Overflow;
using broker::Reason;
using broker::Return;
using broker::State;
using Span = std::chrono::milliseconds;

/// Queues come in pairs that dead-letter to each other. The even ones are bound to a fanout
/// exchange and, if `delayed_route` says so, to the delayed exchange, which is the last holder.
inline constexpr std::size_t kQueues = 6;
inline constexpr std::size_t kDelayedExchange = kQueues;
using Queues = std::bitset<kQueues>;

[[nodiscard]] std::string name_of_holder(std::size_t holder);

enum class Dedupe { none, window, cache, presence };

struct Rules {
  bool quorum = false;
  int max_priority = 0;
  std::optional<Span> ttl;
  std::optional<Span> parked_ttl;
  std::optional<std::size_t> max_length;
  Overflow overflow = Overflow::drop_head;
  bool dead_letters = false;
  std::vector<Span> retry_schedule;
  std::optional<Span> retry_min;  ///< The wait grows linearly, to three times this.
  std::optional<std::uint32_t> delivery_limit;
  std::optional<OnReject> on_reject;
  bool nack_counts = true;
  Dedupe dedupe = Dedupe::none;
  Span dedupe_span{};

  [[nodiscard]] bool waits() const { return !retry_schedule.empty() || retry_min; }
  [[nodiscard]] OnReject rejects_by() const {
    return on_reject.value_or(waits() ? OnReject::park : OnReject::drop);
  }
  [[nodiscard]] std::optional<std::size_t> limit() const;
};

struct Publish {
  std::string name;
  Queues queues;  ///< One, or all the even ones.
  bool via_delayed_exchange = false;
  bool persistent = true;
  bool mandatory = false;
  bool cancel = false;
  int priority = 0;
  std::optional<Span> expiration;
  std::optional<Span> delay;
  std::optional<Span> exchange_delay;
  std::string schedule_key;
  std::string dedupe_key;
  std::string message_id;
  std::string publish_id;
};

struct Outcome {
  bool routed = false;
  bool nacked = false;
  bool met_full_queue = false;
  bool durable = false;  ///< Its confirm vouches for everything up to it.
  Queues refused;
  Queues stored;
};

/// Ends a run at one of the few points where either of two results is right.
struct Undecided {};

class Model {
 public:
  std::array<Rules, kQueues + 1> rules;
  Queues dead_letter_route;
  Queues delayed_route;
  WallTime now;

  /// What the client should hear, as SimBroker words it.
  std::vector<std::string> said;

  /// How often the broker has acted by itself.
  std::uint64_t timers_fired = 0;
  std::uint64_t heads_dropped = 0;

  void set_clock(WallTime time);
  Outcome publish(const Publish& publish);

  /// Without a tag it needs no answer. False if the queue is empty.
  bool deliver(std::size_t queue, std::optional<std::uint64_t> tag);
  void ack(const std::vector<std::uint64_t>& tags);
  void give_back(const std::vector<std::uint64_t>& tags, Return asked);
  void purge(std::size_t queue);
  std::uint64_t act(std::size_t holder, broker::Action action);
  void restart(bool clean);

  /// Enforces the length limits, and does all that is due.
  void settle();

  [[nodiscard]] WallTime next_due() const;
  [[nodiscard]] std::vector<std::uint64_t> unacked() const;

  /// In the order of a peek: each message's name, attempts, and due time or reason.
  [[nodiscard]] std::vector<std::string> peek(std::size_t holder, State state) const;

 private:
  enum class Source { publisher, delayed_exchange, dead_letter, replay };

  struct Message : Publish {
    std::uint64_t id = 0;
    std::size_t holder = 0;
    State state = State::ready;
    bool durable = false;
    std::optional<std::uint64_t> tag;
    bool redelivered = false;
    broker::Tries tries;
    std::optional<WallTime> since;  ///< When it first became ready, or was parked.
    WallTime due;
    Reason reason = Reason::none;
    Queues meant_for;
    std::vector<std::pair<std::size_t, Reason>> deaths;
  };

  [[nodiscard]] std::vector<const Message*> in_order(std::size_t holder, State state) const;
  [[nodiscard]] int lane_of(const Message& message) const;
  [[nodiscard]] WallTime deadline_of(const Message& message) const;
  [[nodiscard]] WallTime due_of(const Message& message) const;
  [[nodiscard]] const Message* first_due() const;
  [[nodiscard]] const Message& tagged(std::uint64_t tag) const;
  [[nodiscard]] bool is_full(std::size_t queue) const;
  [[nodiscard]] bool turns_away(std::size_t queue, Source source) const;
  [[nodiscard]] std::string dedupe_key(std::size_t queue, const Message& message) const;
  [[nodiscard]] bool remembers(const std::string& key) const;
  [[nodiscard]] bool is_duplicate(std::size_t queue, const Message& message) const;

  Message take(const Message& message);
  void put(Message message, std::size_t holder, State state);
  void enqueue(Message message, std::size_t queue);
  void park(Message message, Reason reason, Queues meant_for = {});
  bool cancel(std::size_t holder, const std::string& key, Outcome& outcome);
  void offer(Message message, std::size_t queue, Source source, Outcome& outcome);
  Outcome send(const Message& message, Queues queues, Source source);
  Reason send_dead_letter(const Message& message, Source source);
  void dead_letter(Message message, Reason reason);
  void move_back(Message message, Return how);
  bool replay(const Message& parked);
  void discard(const Message& parked);
  void fire(Message message);
  void drop_heads();

  std::list<Message> messages_;  ///< By id.
  struct Key {
    WallTime until;
    WallTime recorded;
    bool lapsed = false;  ///< Before the clock was set back. It may have been cleared away, or not.
  };
  std::map<std::string, Key> keys_;
  std::map<std::string, std::uint64_t> last_with_key_;
  std::array<int, kQueues> high_in_a_row_{};
  std::uint64_t last_id_ = 0;
};

}  // namespace waybill::model
