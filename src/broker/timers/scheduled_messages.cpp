#include "broker/timers/scheduled_messages.h"

#include "broker/broker.h"
#include "broker/keys.h"
#include "broker/routing/directives.h"

namespace waybill::broker {

ScheduledMessages::ScheduledMessages(Holder& holder)
    : holder_(holder), list_(holder.store().find_list(holder.list_id(Area::scheduled))) {}

store::List& ScheduledMessages::list() {
  if (list_ == nullptr) list_ = &holder_.store().list(holder_.list_id(Area::scheduled));
  return *list_;
}

void ScheduledMessages::on_added(const Row& row, const amqp::Properties& properties) {
  add_key(row, properties);
  holder_.trace(holder_.trace_key(properties),
                {.event = Event::scheduled, .due = time_of(row.rank)});
  holder_.vhost().timers().wake_by(holder_, row.place());
}

void ScheduledMessages::add_key(const Row& row, const amqp::Properties& properties) {
  if (const auto key = find_header(properties, header::kScheduleKey)) {
    holder_.store().keys().add(hash_key(holder_.id(), KeySpace::schedule, *key), row);
  }
}

store::LookUp<Row> ScheduledMessages::find(const amqp::Value& schedule_key, IfCold if_cold) const {
  if (tally().count == 0) return {};
  const KeyHash hash = hash_key(holder_.id(), KeySpace::schedule, schedule_key);
  auto look_up = holder_.store().keys().find_message(hash, if_cold);
  if (look_up.found && !list_->holds(*look_up.found)) look_up.found.reset();
  return look_up;
}

void ScheduledMessages::cancel(const Row& row) {
  store::Store& store = holder_.store();
  if (holder_.settings().track) {
    holder_.trace(*read_head(store, row, IfCold::wait), {Event::cancelled});
  }
  store.remove(*list_, row, store::Standing::waiting);
  holder_.on_let_go();
}

bool ScheduledMessages::cancel(std::string_view schedule_key) {
  const auto row = find({amqp::FieldType::string, schedule_key}, IfCold::wait).found;
  if (row) cancel(*row);
  return row.has_value();
}

void ScheduledMessages::purge() {
  if (tally().count == 0) return;
  holder_.store().purge(*list_);
  holder_.on_let_go();
}

void ScheduledMessages::close() {
  if (list_ != nullptr) holder_.store().close(*std::exchange(list_, nullptr));
}

void ScheduledMessages::consider(Due& due) const {
  if (tally().count == 0) return;
  due.consider(Due::What::release, *list_, [](const Row& row) { return row.rank; });
}

bool ScheduledMessages::release(const Row& row) {
  return holder_.broker().moves().attempt([&] {
    const auto message = read_front(holder_.store(), *list_, row);
    if (!message) return false;
    // It goes first, so that its schedule key and dedupe key do not stand in its own way.
    holder_.store().remove(*list_, row, store::Standing::waiting);
    message->damaged ? holder_.parked().add_damaged(*message, row) : holder_.release(row, *message);
    holder_.on_let_go();
    return true;
  });
}

}  // namespace waybill::broker
