#include "broker/timers/scheduled_messages.h"

#include "broker/broker.h"
#include "broker/keys.h"
#include "broker/routing/directives.h"

namespace waybill::broker {

Schedule Schedule::of(const Row& row, const Message& message) {
  Schedule schedule{time_of(row.rank)};
  const auto key = find_header(message.parsed(), header::kScheduleKey);
  if (key) schedule.key = key_text(*key);
  return schedule;
}

std::optional<std::string> without_schedule(const amqp::Properties& properties) {
  if (!find_header(properties, header::kScheduleKey)) return std::nullopt;
  return without_header(properties, header::kScheduleKey);
}

ScheduledMessages::ScheduledMessages(Holder& holder)
    : holder_(holder), list_(holder.store().find_list(holder.list_id(Area::scheduled))) {}

store::List& ScheduledMessages::list() {
  if (list_ == nullptr) list_ = &holder_.store().list(holder_.list_id(Area::scheduled));
  return *list_;
}

store::Page ScheduledMessages::browse(Place after, std::size_t limit, IfCold if_cold) const {
  return list_ ? list_->browse(after, limit, if_cold) : store::Page{{}, after, true};
}

bool ScheduledMessages::is_waiting(const Row& row) const { return list_ && list_->is_waiting(row); }

std::vector<std::uint64_t> ScheduledMessages::histogram(
    std::span<const std::int64_t> bounds) const {
  return list_ ? list_->histogram(bounds) : std::vector<std::uint64_t>(bounds.size());
}

void ScheduledMessages::on_added(const Row& row, const amqp::Properties& properties) {
  add_key(row, properties);
  holder_.trace(holder_.trace_key(properties),
                {.event = Event::scheduled, .due = time_of(row.rank)});
  holder_.vhost().timers().wake_by(holder_, row.place());
}

void ScheduledMessages::add_key(const Row& row, const amqp::Properties& properties) {
  note_copy(holder_, properties, row);
  if (const auto key = find_header(properties, header::kScheduleKey)) {
    holder_.store().keys().add(hash_key(holder_.id(), KeySpace::schedule, *key), row);
  }
}

void ScheduledMessages::remove(const Row& row, const Message& message) {
  holder_.store().remove(*list_, row, store::Standing::waiting);
  holder_.on_removed(row, message);
  holder_.on_let_go();
}

Skip ScheduledMessages::release_now(const Row& row, const Message& message) {
  Message due = message;
  due.notes.retry_at = std::min(due.notes.retry_at, ticks(holder_.broker().now()));
  send_on(row, due);
  return Skip::none;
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
    if (message) send_on(row, *message);
    return message.has_value();
  });
}

void ScheduledMessages::send_on(const Row& row, const Message& message) {
  // It goes first, so that its schedule key and dedupe key do not stand in its own way.
  remove(row, message);
  message.damaged ? holder_.parked().add_damaged(message, row) : holder_.release(row, message);
}

}  // namespace waybill::broker
