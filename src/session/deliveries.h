#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "session/ack_timeouts.h"
#include "session/starved_links.h"

namespace waybill::session {

/// How a delivery is answered: with a return, or else with an ack.
using Answer = std::optional<broker::Return>;

/// What some links have delivered, and the answers to it.
class Deliveries {
 public:
  Deliveries(Session& session, DeliverySink& sink, StarvedLinks& starved);

  /// How many are not answered.
  [[nodiscard]] std::size_t size() const { return unacked_.size(); }
  [[nodiscard]] const Unacked& unacked() const { return unacked_; }
  /// Those of them that went to consumers, and not to gets.
  [[nodiscard]] std::uint32_t prefetched() const { return prefetched_; }
  [[nodiscard]] std::uint64_t last_tag() const { return last_tag_; }
  [[nodiscard]] bool any_made() const { return last_tag_ > 0; }
  [[nodiscard]] MessageCounts& counts() { return counts_; }
  [[nodiscard]] const MessageCounts& counts() const { return counts_; }

  /// Keeps a note for when that delivery comes back. An unknown tag is ignored.
  void note_failure(std::uint64_t tag, broker::FailureNote note);
  [[nodiscard]] Result<> answer(std::uint64_t tag, Answer how);
  /// Answers all up to `tag`, or with 0 all. Until it is done, answer nothing else.
  [[nodiscard]] Result<Progress> answer_through(std::uint64_t tag, Answer how);
  /// The same for all, and at once even in a transaction.
  [[nodiscard]] Progress recover();
  /// The same for those of the links that are cancelled.
  [[nodiscard]] Progress recover_cancelled();
  /// Answers those from `first` to `last` that are still open, each with `note`. Until it is done,
  /// answer nothing else. Not for a transaction.
  [[nodiscard]] Progress answer_between(std::uint64_t first, std::uint64_t last, Answer how,
                                        const std::optional<broker::FailureNote>& note);

  // For a transaction.

  /// Keeps answers back from now on, and forgets those that are kept.
  void defer_answers();
  void commit_answers();
  [[nodiscard]] std::size_t deferred_answers() const { return deferred_.size(); }
  /// What carrying them out may write.
  [[nodiscard]] std::uint64_t deferred_bytes() const { return deferred_bytes_; }

  // For the links.

  /// Whether there is room to keep track of one more. If not, the starved links are resumed later.
  [[nodiscard]] bool has_room() {
    return size() < size_max_ && (ledger_.room(Account::unacked) > 0 || has_assured_room());
  }
  [[nodiscard]] std::uint64_t next_tag() { return ++last_tag_; }
  /// It has the last tag.
  void add(const broker::Delivery& delivery, ConsumerLink* link) {
    unacked_.add(last_tag_, delivery, link, sessions_.now());
    prefetched_ += link != nullptr ? 1 : 0;
    timeouts_.note(*delivery.queue);
    meter_.add(cost::kRow);
  }
  /// From now on, what is given back unanswered spends no attempt. See `amqp::kMovingName`.
  void spare_attempts() { spares_attempts_ = true; }
  /// Gives all back, but does not start the returns. With `untouched` they are only forgotten.
  [[nodiscard]] Progress close(broker::Return how);
  void review() { timeouts_.review(); }

 private:
  struct Deferred {
    std::uint64_t tag = 0;
    Answer how;
  };
  /// The tags that a long answer has still to look at.
  struct Range {
    std::uint64_t next = 0;
    std::uint64_t last = 0;
  };

  [[nodiscard, gnu::noinline]] bool has_assured_room();
  [[nodiscard]] bool is_deferred(const Unacked::Entry& entry) const {
    return transaction_ != 0 && entry.answered_in == transaction_;
  }
  [[nodiscard]] Result<Unacked::Found> find_unanswered(std::uint64_t tag);
  template <typename Visit>
  [[nodiscard]] Progress visit_range(const Visit& visit);
  [[nodiscard]] Progress recover_if(const auto& is_wanted);
  void take_answer(Unacked::Found found, Answer how);
  void acknowledge(Unacked::Found found);
  void end_answer(Answer how);
  [[nodiscard]] broker::Delivery remove(Unacked::Found found);
  [[nodiscard]] broker::Returned remove_returned(Unacked::Found found, broker::Return how);
  [[gnu::noinline]] std::shared_ptr<const broker::FailureNote> take_note(std::uint64_t tag);

  Session& session_;
  Sessions& sessions_;
  Ledger& ledger_;
  WorkMeter& meter_;
  StarvedLinks& starved_;
  std::size_t size_max_;
  Unacked unacked_;
  std::map<std::uint64_t, std::shared_ptr<const broker::FailureNote>> notes_;  ///< By tag.
  AckTimeouts timeouts_;
  MessageCounts counts_{session_.broker().sampler()};
  std::uint64_t last_tag_ = 0;
  std::uint32_t prefetched_ = 0;
  bool spares_attempts_ = false;
  std::optional<Range> range_;
  std::uint64_t transaction_ = 0;  ///< Its number, or 0 outside one.
  std::vector<Deferred> deferred_;
  std::uint64_t deferred_bytes_ = 0;
  ReliefWait room_wait_{[this] { starved_.resume(); }};
};

}  // namespace waybill::session
