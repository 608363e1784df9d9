#include "broker/timers/scheduled_messages.h"

#include <algorithm>
#include <functional>

#include "broker/broker.h"
#include "broker/keys.h"
#include "broker/routing/directives.h"
#include "broker/timers/recurrence.h"
#include "broker/timers/recurring.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// A key's row does not name its list, so each list has keys of its own.
KeyHash schedule_hash(store::ListId list, const amqp::Value& key) {
  const bool is_recurring = area_of(list) == Area::recurring;
  return hash_key(owner_of(list), is_recurring ? KeySpace::recurring : KeySpace::schedule, key);
}

/// The pages of two lists from one place, as far as both reach.
store::Page merged_page(const store::Page& one, const store::Page& other, std::size_t limit) {
  const auto end_of = [](const store::Page& page) {
    return page.at_end ? store::kLastPlace : page.reached;
  };
  store::Page page{.at_end = one.at_end && other.at_end,
                   .deferred = one.deferred || other.deferred};
  page.reached =
      page.at_end ? std::max(one.reached, other.reached) : std::min(end_of(one), end_of(other));
  std::ranges::merge(one.rows, other.rows, std::back_inserter(page.rows), {}, &Row::place,
                     &Row::place);
  std::erase_if(page.rows, [&page](const Row& row) { return row.place() > page.reached; });
  if (page.rows.size() <= limit) return page;
  page.rows.resize(limit);
  const Place last = page.rows.back().place();
  return {std::move(page.rows), last};
}

}  // namespace

Schedule Schedule::of(const Row& row, const Message& message) {
  const amqp::Properties properties = message.parsed();
  const auto text_of = [&properties](std::string_view name) {
    return find_header(properties, name).value_or(amqp::Value()).as_string();
  };
  Schedule schedule{time_of(row.rank)};
  if (const auto key = find_header(properties, header::kScheduleKey)) schedule.key = key_text(*key);
  if (recurs(row)) {
    schedule.cron = text_of(header::kScheduleCron).value_or("");
    schedule.zone = text_of(header::kScheduleZone).value_or(kDefaultZone);
  }
  return schedule;
}

std::optional<std::string> without_schedule(const amqp::Properties& properties) {
  if (!find_header(properties, header::kScheduleKey)) return std::nullopt;
  amqp::TableBuilder headers;
  headers.add_all_except(*properties.headers, header::kScheduleKey, header::kScheduleCron,
                         header::kScheduleZone);
  amqp::Properties rest = properties;
  rest.headers = headers.view();
  return encode_properties(rest);
}

ScheduledMessages::ScheduledMessages(Holder& holder)
    : holder_(holder),
      list_(holder.store().find_list(holder.list_id(Area::scheduled))),
      recurring_(holder.store().find_list(holder.list_id(Area::recurring))) {}

store::List& ScheduledMessages::list() {
  if (list_ == nullptr) list_ = &holder_.store().list(holder_.list_id(Area::scheduled));
  return *list_;
}

store::List& ScheduledMessages::recurring_list() {
  if (recurring_ == nullptr) recurring_ = &holder_.store().list(holder_.list_id(Area::recurring));
  return *recurring_;
}

store::List& ScheduledMessages::list_of(const Row& row) const {
  return recurs(row) ? *recurring_ : *list_;
}

store::Page ScheduledMessages::browse(Place after, std::size_t limit, IfCold if_cold) const {
  const auto page_of = [&](const store::List* list) {
    return tally_of(list).count > 0 ? list->browse(after, limit, if_cold)
                                    : store::Page{{}, after, true};
  };
  if (recurring_count() == 0) return page_of(list_);
  return merged_page(page_of(list_), page_of(recurring_), limit);
}

bool ScheduledMessages::is_waiting(const Row& row) const {
  return !holder_.deleted() && list_of(row).is_waiting(row);
}

std::vector<std::uint64_t> ScheduledMessages::histogram(
    std::span<const std::int64_t> bounds) const {
  std::vector<std::uint64_t> counts(bounds.size());
  for (const store::List* list : {list_, recurring_}) {
    if (list == nullptr) continue;
    std::ranges::transform(counts, list->histogram(bounds), counts.begin(), std::plus());
  }
  return counts;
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
    holder_.store().keys().add(schedule_hash(row.list, *key), row);
  }
}

void ScheduledMessages::remove(const Row& row, const Message& message) {
  holder_.store().remove(list_of(row), row, store::Standing::waiting);
  holder_.on_removed(row, message);
  holder_.on_let_go();
}

Skip ScheduledMessages::release_now(const Row& row, const Message& message) {
  if (recurs(row) && !message.damaged) return run_once_more(holder_, row, message);
  Message due = message;
  due.notes.retry_at = std::min(due.notes.retry_at, ticks(holder_.broker().now()));
  send_on(row, due);
  return Skip::none;
}

store::LookUp<Row> ScheduledMessages::find(const amqp::Value& schedule_key, IfCold if_cold) const {
  for (const store::List* list : {list_, recurring_}) {
    if (tally_of(list).count == 0) continue;
    auto look_up =
        holder_.store().keys().find_message(schedule_hash(list->id(), schedule_key), if_cold);
    if (look_up.deferred) return look_up;
    if (!look_up.found || !list->holds(*look_up.found)) continue;
    look_up.found->list = list->id();
    return look_up;
  }
  return {};
}

void ScheduledMessages::cancel(const Row& row) {
  store::Store& store = holder_.store();
  if (holder_.settings().track) {
    holder_.trace(*read_head(store, row, IfCold::wait), {Event::cancelled});
  }
  store.remove(list_of(row), row, store::Standing::waiting);
  holder_.on_let_go();
}

bool ScheduledMessages::cancel(std::string_view schedule_key) {
  const auto row = find({amqp::FieldType::string, schedule_key}, IfCold::wait).found;
  if (row) cancel(*row);
  return row.has_value();
}

void ScheduledMessages::purge() {
  if (tally_of(list_).count == 0) return;
  holder_.store().purge(*list_);
  holder_.on_let_go();
}

void ScheduledMessages::close() {
  for (store::List** list : {&list_, &recurring_}) {
    if (*list != nullptr) holder_.store().close(*std::exchange(*list, nullptr));
  }
}

void ScheduledMessages::consider(Due& due) const {
  for (store::List* list : {list_, recurring_}) {
    if (tally_of(list).count == 0) continue;
    due.consider(Due::What::release, *list, [](const Row& row) { return row.rank; });
  }
}

bool ScheduledMessages::release(const Row& row) {
  return holder_.broker().moves().attempt([&] {
    if (const auto* ready = recurs(row) ? holder_.broker().prepared_runs().find(row.id) : nullptr) {
      const store::Content content{store::Content::State::sound, ready->head, ready->body};
      send_on(row, Message::decode(content, row), &ready->run);
      return true;
    }
    const auto message = read_front(holder_.store(), list_of(row), row);
    if (message) send_on(row, *message);
    return message.has_value();
  });
}

void ScheduledMessages::send_on(const Row& row, const Message& message, const Run* planned) {
  // It goes first, so that its schedule key and dedupe key do not stand in its own way.
  remove(row, message);
  if (message.damaged) {
    holder_.parked().add_damaged(message, row);
  } else if (recurs(row)) {
    recur(holder_, row, message, planned);
  } else {
    holder_.release(row, message);
  }
}

}  // namespace waybill::broker
