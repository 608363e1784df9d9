#include "broker/holder.h"

#include "broker/broker.h"
#include "broker/routing/directives.h"

namespace waybill::broker {

Holder::Holder(Vhost& vhost, Kind kind, ObjectId id, Declaration declaration)
    : broker_(vhost.broker()),
      store_(broker_.store()),
      settings_(resolve_settings(kind, declaration.table(), {})),
      vhost_(vhost),
      kind_(kind),
      id_(id),
      declaration_(std::move(declaration)),
      totals_(broker_.totals()),
      activity_(broker_.activity()) {
  scheduled_ = store_.find_list(list_id(Area::scheduled));
  parked_ = store_.find_list(list_id(Area::parked));
}

std::string Holder::label() const { return vhost_.label(kind_, name()); }

void Holder::set_policy(const Policy* policy, Settings settings) {
  policy_ = policy;
  settings_ = std::move(settings);
  on_settings_changed();
}

void Holder::on_settings_changed() { broker_.timers().ask_again(*this); }

void Holder::on_deleted() {
  deleted_ = true;
  broker_.timers().forget(*this);
  for (store::List** list : {&scheduled_, &parked_}) {
    if (*list != nullptr) store_.close(*std::exchange(*list, nullptr));
  }
}

Row Holder::add(store::Copy copy, const Message& message, bool durable) {
  const auto added = store_.add({&copy, 1}, durable, message.encoded_size(),
                                static_cast<std::uint32_t>(message.body.size()));
  message.encode(added.content);
  return added.first;
}

void Holder::add_schedule_key(const Row& row, const amqp::Properties& properties) {
  if (const auto key = find_header(properties, header::kScheduleKey)) {
    store_.add_key(hash_key(id_, KeySpace::schedule, *key), row);
  }
}

[[gnu::noinline]] void Holder::on_scheduled(const Row& row, const amqp::Properties& properties) {
  add_schedule_key(row, properties);
  trace(trace_key(properties), {.event = Event::scheduled, .due = time_of(row.rank)});
  broker_.timers().wake_by(*this, row.place());
}

store::KeyLookup Holder::find_scheduled(const amqp::Value& schedule_key, IfCold if_cold) const {
  if (scheduled().count == 0) return {};
  auto found = store_.keys().newest(hash_key(id_, KeySpace::schedule, schedule_key), if_cold);
  if (found.row && !scheduled_->holds(*found.row)) found.row.reset();
  return found;
}

[[gnu::noinline]] void Holder::cancel_scheduled(const Row& row) {
  if (settings_.track) trace(*read(row, IfCold::wait), {Event::cancelled});
  store_.remove(*scheduled_, row, store::Standing::waiting);
  on_let_go();
}

bool Holder::cancel(std::string_view schedule_key) {
  const auto found = find_scheduled({amqp::FieldType::string, schedule_key}, IfCold::wait);
  if (found.row) cancel_scheduled(*found.row);
  return found.row.has_value();
}

void Holder::park(Message message, Reason reason, std::string_view targets, bool durable) {
  message.parked_for = reason;
  message.notes.targets = targets;
  const Row row = add({&parked_list(), 0, ticks(broker_.now())}, message, durable && stored());
  count(&Counters::parked);
  trace(message, {.event = Event::parked, .reason = reason, .id = row.id});
  if (settings_.parked_ttl) {
    broker_.timers().wake_by(*this, {ticks(broker_.now() + *settings_.parked_ttl), row.id});
  }
}

void Holder::remove_parked(const Row& row) {
  store_.remove(*parked_, row, store::Standing::waiting);
  on_let_go();
}

Skip Holder::end_replay(const Row& row, const Message& message, const Move& move) {
  if (move.reached_any) {
    trace(message, {Event::replayed});
    if (!move.missed.empty()) park(message, Reason::refused, move.missed, row.durable());
    remove_parked(row);
    if (move.missed.empty()) return Skip::none;
  }
  return move.met_full_queue ? Skip::full : Skip::unroutable;
}

void Holder::discard_parked(const Row& row, const Message& message) {
  trace(message, {Event::discarded});
  remove_parked(row);
}

Due Holder::next_due() {
  Due due;
  if (scheduled().count > 0) {
    due.consider(Due::What::release, *scheduled_, [](const Row& row) { return row.rank; });
  }
  if (settings_.parked_ttl && parked().count > 0) {
    due.consider(Due::What::discard, *parked_,
                 [this](const Row& row) { return row.stamp + settings_.parked_ttl->count(); });
  }
  return due;
}

bool Holder::fire(const Due& due) {
  if (due.what == Due::What::discard && !settings_.track && !settings_.dedupes()) {
    remove_parked(due.row);
    return true;
  }
  const auto message = read_front(*due.list, due.row);
  if (!message) return false;
  if (due.what == Due::What::discard) {
    discard_parked(due.row, *message);
    return true;
  }
  // It goes first, so that its schedule key and dedupe key do not stand in its own way.
  store_.remove(*scheduled_, due.row, store::Standing::waiting);
  release(due.row, *message);
  on_let_go();
  return true;
}

}  // namespace waybill::broker
