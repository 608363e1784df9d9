#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/message.h"
#include "broker/timers/due.h"

namespace waybill::broker {

struct Run;

/// What a listing shows of a scheduled message, beside its content.
struct Schedule {
  WallTime due_at;
  std::optional<std::string> key;
  std::string cron;  ///< Empty unless it recurs, and so is `zone`.
  std::string zone;

  [[nodiscard]] static Schedule of(const Row& row, const Message& message);
};

/// The messages of one queue or delayed exchange that wait for a time: delays, retries and
/// recurring messages. A row's rank is when it is due. A retry's stamp is when it first became
/// ready, and any other's is 0.
class ScheduledMessages {
 public:
  explicit ScheduledMessages(Holder& holder);

  [[nodiscard]] store::Tally tally() const { return tally_of(list_) += tally_of(recurring_); }
  [[nodiscard]] std::uint64_t recurring_count() const { return tally_of(recurring_).count; }
  /// Of the delays and retries.
  [[nodiscard]] store::List& list();
  /// The recurring messages have a list of their own, since a purge leaves them.
  [[nodiscard]] store::List& recurring_list();

  /// These three are those of `store::List`, over all scheduled messages in due order.
  [[nodiscard]] store::Page browse(Place after, std::size_t limit, IfCold if_cold) const;
  [[nodiscard]] bool is_waiting(const Row& row) const;
  [[nodiscard]] std::vector<std::uint64_t> histogram(std::span<const std::int64_t> bounds) const;

  /// Takes note of a message that has been added to either list.
  [[gnu::noinline]] void on_added(const Row& row, const amqp::Properties& properties);
  void add_key(const Row& row, const amqp::Properties& properties);

  /// Takes out a message that has been read, as for a discard or a move. It leaves no trace event.
  void remove(const Row& row, const Message& message);
  /// Sends a message that has been read on its way, as if it had fallen due. A recurring one runs
  /// once more and keeps its row. Call it within `Moves::attempt`.
  [[nodiscard]] Skip release_now(const Row& row, const Message& message);

  [[nodiscard]] store::LookUp<Row> find(const amqp::Value& schedule_key, IfCold if_cold) const;
  [[gnu::noinline]] void cancel(const Row& row);
  /// Returns false if nothing is scheduled under that key.
  bool cancel(std::string_view schedule_key);
  /// Leaves the recurring messages.
  void purge();
  void close();

  void consider(Due& due) const;
  /// Sends the first message on its way. False if that has to wait.
  [[nodiscard]] bool release(const Row& row);

 private:
  [[nodiscard]] static store::Tally tally_of(const store::List* list) {
    return list != nullptr ? list->waiting() : store::Tally{};
  }
  [[nodiscard]] store::List& list_of(const Row& row) const;
  void send_on(const Row& row, const Message& message, const Run* planned = nullptr);

  Holder& holder_;
  store::List* list_;
  store::List* recurring_;
};

/// The properties of a scheduled message for a place where it is ready: without its schedule key,
/// cron expression and zone. Empty if it has none of them.
[[nodiscard]] std::optional<std::string> without_schedule(const amqp::Properties& properties);

}  // namespace waybill::broker
