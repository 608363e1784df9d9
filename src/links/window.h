#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "base/ledger.h"
#include "links/message.h"

namespace waybill::links {

/// The messages that a link has taken from its source and not yet acked there.
///
/// It keeps their bytes, so that one which the target refuses can be sent again without a requeue.
/// That would use up a delivery limit at the source, and RabbitMQ would then drop the message.
class Window {
 public:
  static constexpr std::size_t kBytesMax = 4U << 20U;
  /// It may hold so much whatever other links hold.
  static constexpr std::size_t kAssuredBytes = 16U << 10U;

  struct Ack {
    std::uint64_t tag = 0;
    bool multiple = false;
  };
  struct Settled {
    std::vector<Ack> acks;  ///< For the source, in this order.
    std::uint64_t forwarded = 0;
    std::optional<std::int64_t> stream_offset;  ///< Nothing up to here is needed again.
    Refusal refusal = Refusal::none;            ///< The last one, if any message was refused.
  };

  explicit Window(Ledger& ledger) : ledger_(ledger), charge_(ledger.charge(Account::links, 0)) {}

  [[nodiscard]] bool has_room(std::uint64_t body_bytes) const {
    if (body_bytes > kAssuredBytes) return has_room_for_large(body_bytes);
    return holds_little() || (bytes_ < kBytesMax && ledger_.room(Account::links) > 0);
  }
  /// If it then has no room, that is the doing of other links.
  [[nodiscard]] bool holds_little() const { return bytes_ < kAssuredBytes; }
  [[nodiscard]] std::size_t size() const {
    return waiting_.size() + sent_.size() + refused_.size();
  }
  [[nodiscard]] std::size_t unconfirmed() const { return sent_.size(); }
  /// Whether a message has been refused, and has not got through since.
  [[nodiscard]] bool has_refused() const { return !once_refused_.empty(); }

  /// Tags must rise. Its body follows through `append`.
  void add(Message message);
  void append(std::string_view piece) { waiting_.back().append(piece); }

  /// Null if no whole message waits to be sent.
  [[nodiscard]] Message* next() {
    return !waiting_.empty() && waiting_.front().is_whole() ? &waiting_.front() : nullptr;
  }
  /// Gives `next` other properties.
  void rewrite_next(std::string_view properties);
  /// Says that `next` has been sent. Those that await a confirm count from 1.
  void mark_sent(bool awaits_confirm);

  void on_confirm(std::uint64_t number, bool multiple, bool taken);
  /// A return does not say which publish it is for. `body` may be only the start of it.
  void on_returned(const Head& head, std::string_view body);

  /// Lets go of the messages whose turn has come, and which the target has taken.
  [[nodiscard]] Settled settle();
  /// Puts those that it has refused at the front.
  void retry();
  /// For a new target: has all that is not settled sent again.
  void rewind();
  void clear();

 private:
  [[nodiscard]] bool has_room_for_large(std::uint64_t body_bytes) const;
  void put_first(std::deque<Message>& messages);

  Ledger& ledger_;
  Ledger::Charge charge_;
  std::size_t bytes_ = 0;
  std::deque<Message> waiting_;
  std::deque<Message> sent_;
  std::deque<std::uint64_t> numbers_;  ///< For each of `sent_`, its own or else the one before.
  std::deque<Message> refused_;
  std::set<std::uint64_t> once_refused_;  ///< Tags that no ack of many may pass.
  std::uint64_t published_ = 0;
  std::uint64_t answered_through_ = 0;
  std::uint64_t returned_through_ = 0;
};

}  // namespace waybill::links
