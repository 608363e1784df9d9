#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "session/deliveries.h"
#include "session/publisher_link.h"

namespace waybill::session {

/// Holds a link's publishes and the answers to its deliveries until a commit, and then starts anew.
/// A commit happens within one turn, so it reaches the disk wholly or not at all.
class Transaction {
 public:
  /// Told that it is idle while others wait for its memory, and should be ended. It must not be
  /// destroyed within the call.
  using OnIdle = std::function<void(const Error&)>;
  /// Gets a mandatory message that had no route.
  using OnReturn = std::function<void(HeldMessage&)>;

  /// The arguments must outlive it.
  Transaction(Session& session, PublisherLink& publisher, Deliveries& deliveries,
              const LinkOwner& owner, OnIdle on_idle);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  [[nodiscard]] std::size_t messages() const { return messages_.size(); }

  /// Takes the memory for a message that is about to arrive. It is `admitted` or `later`.
  [[nodiscard]] Result<Admission> make_room(std::uint64_t message_bytes);
  /// Checks a message that room was made for, and keeps it.
  [[nodiscard]] Result<> add(HeldMessage message);
  /// Call it after an answer to the deliveries.
  [[nodiscard]] Result<> count_answers();

  /// Unless that is `admitted`, nothing has changed. Otherwise it is safe when all that the store
  /// has now is.
  [[nodiscard]] Result<Admission> commit(const OnReturn& on_return);
  void roll_back();

 private:
  [[nodiscard]] Result<> check_size(std::uint64_t more_bytes) const;
  void grow(std::uint64_t more_bytes);
  [[nodiscard]] Result<broker::Published> publish(HeldMessage& message, broker::Commit commit);
  void check_idle();

  Session& session_;
  Sessions& sessions_;
  PublisherLink& publisher_;
  Deliveries& deliveries_;
  const LinkOwner& owner_;
  OnIdle on_idle_;
  std::deque<HeldMessage> messages_;
  std::uint64_t bytes_ = 0;                  ///< Of all that its commit may write.
  std::uint64_t largest_bytes_ = 0;          ///< Of one publish or answer.
  std::uint64_t answer_bytes_ = 0;           ///< Those of `bytes_` that answers may move.
  std::uint64_t held_bytes_ = 0;             ///< Charged to the `TransactionMemory`.
  std::optional<SteadyTime> waiting_since_;  ///< For that memory.
  bool is_receiving_ = false;                ///< Between `make_room` and `add`.
  SteadyTime active_at_;
  Deadline next_look_{[this] { check_idle(); }};
};

}  // namespace waybill::session
