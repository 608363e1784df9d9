#pragma once

#include <optional>
#include <string>

#include "broker/message.h"
#include "broker/timers/due.h"

namespace waybill::broker {

/// What came of a move that nobody is waiting on.
struct Move {
  bool reached_any = false;
  Reason failure = Reason::none;  ///< Why it has to be parked, if it has.
  std::string missed;             ///< An array of the queues that it was meant for and is not in.
  bool met_full_queue = false;
};

/// The messages of one queue or delayed exchange that wait for an operator. A row's stamp is when
/// it was parked.
class ParkedMessages {
 public:
  explicit ParkedMessages(Holder& holder);

  [[nodiscard]] store::Tally tally() const { return list_ ? list_->waiting() : store::Tally{}; }
  [[nodiscard]] store::List& list();

  /// `since` is when it was parked, if that was not now.
  void add(Message message, Reason reason, std::string_view targets, bool durable,
           std::optional<WallTime> since = {});
  /// For one that was read from `row` as damaged. The caller removes that.
  [[gnu::noinline]] void add_damaged(Message message, const Row& row);
  /// It leaves no trace event.
  void remove(const Row& row, const Message& message);
  void discard(const Row& row, const Message& message);
  /// Keeps the message parked for the targets that `move` has missed, if any.
  Skip end_replay(const Row& row, const Message& message, const Move& move);
  void close();

  void consider(Due& due) const;
  /// Discards the first message, whose `x-parked-ttl` is over. False if that has to wait.
  [[nodiscard]] bool expire(const Row& row);

 private:
  void remove_unread(const Row& row);

  Holder& holder_;
  store::List* list_;
};

}  // namespace waybill::broker
