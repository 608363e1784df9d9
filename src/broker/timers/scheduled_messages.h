#pragma once

#include <string_view>

#include "broker/message.h"
#include "broker/timers/due.h"

namespace waybill::broker {

/// The messages of one queue or delayed exchange that wait for a time: delays and retries. A row's
/// rank is when it is due. A retry's stamp is when it first became ready, and a delay's is 0.
class ScheduledMessages {
 public:
  explicit ScheduledMessages(Holder& holder);

  [[nodiscard]] store::Tally tally() const { return list_ ? list_->waiting() : store::Tally{}; }
  [[nodiscard]] store::List& list();

  /// Takes note of a message that has been added to the list.
  [[gnu::noinline]] void on_added(const Row& row, const amqp::Properties& properties);
  void add_key(const Row& row, const amqp::Properties& properties);

  [[nodiscard]] store::LookUp<Row> find(const amqp::Value& schedule_key, IfCold if_cold) const;
  [[gnu::noinline]] void cancel(const Row& row);
  /// Returns false if nothing is scheduled under that key.
  bool cancel(std::string_view schedule_key);
  void purge();
  void close();

  void consider(Due& due) const;
  /// Sends the first message on its way. False if that has to wait.
  [[nodiscard]] bool release(const Row& row);

 private:
  Holder& holder_;
  store::List* list_;
};

}  // namespace waybill::broker
