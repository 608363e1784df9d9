#include "broker/queues/parked_messages.h"

#include "base/log.h"
#include "broker/broker.h"
#include "broker/keys.h"

namespace waybill::broker {

ParkedMessages::ParkedMessages(Holder& holder)
    : holder_(holder), list_(holder.store().find_list(holder.list_id(Area::parked))) {}

store::List& ParkedMessages::list() {
  if (list_ == nullptr) list_ = &holder_.store().list(holder_.list_id(Area::parked));
  return *list_;
}

void ParkedMessages::add(Message message, Reason reason, std::string_view targets, bool durable,
                         std::optional<WallTime> since) {
  const WallTime parked_at = since.value_or(holder_.broker().now());
  message.parked_for = reason;
  message.notes.targets = targets;
  const store::Copy copy{&list(), 0, ticks(parked_at)};
  const Row row = message.add_to(holder_.store(), {&copy, 1}, durable && holder_.stored());
  holder_.on_parked(row, message);
  holder_.count(&Counters::parked);
  if (holder_.settings().track) note_copy(holder_, message.parsed(), row);
  if (reason == Reason::damaged) {
    holder_.count(&Counters::damaged);
    log::error("a damaged message of {} is parked with the id {}", holder_.label(), raw(row.id));
  } else {
    holder_.trace(message, {.event = Event::parked, .reason = reason, .id = row.id});
  }
  if (const auto lifetime = holder_.settings().parked_ttl) {
    holder_.vhost().timers().wake_by(holder_, {ticks(parked_at + *lifetime), row.id});
  }
}

void ParkedMessages::add_damaged(Message message, const Row& row) {
  message.notes.first_id = row.id;
  add(message, Reason::damaged, {}, row.durable());
}

void ParkedMessages::remove(const Row& row, const Message& message) {
  remove_unread(row);
  holder_.on_removed(row, message);
}

void ParkedMessages::remove_unread(const Row& row) {
  holder_.store().remove(*list_, row, store::Standing::waiting);
  holder_.on_let_go();
}

void ParkedMessages::discard(const Row& row, const Message& message) {
  // A reject has done this already, and the key may be that of a corrected message by now.
  if (holder_.kind() == Kind::queue && message.parked_for != Reason::rejected) {
    forget_dedupe_key(static_cast<Queue&>(holder_), message.parsed(), time_of(row.stamp));
  }
  holder_.trace(message, {Event::discarded});
  remove(row, message);
}

Skip ParkedMessages::end_replay(const Row& row, const Message& message, const Move& move) {
  if (move.reached_any) {
    holder_.trace(message, {Event::replayed});
    if (!move.missed.empty()) add(message, Reason::refused, move.missed, row.durable());
    remove(row, message);
    if (move.missed.empty()) return Skip::none;
  }
  return move.met_full_queue ? Skip::full : Skip::unroutable;
}

void ParkedMessages::close() {
  if (list_ != nullptr) holder_.store().close(*std::exchange(list_, nullptr));
}

void ParkedMessages::consider(Due& due) const {
  const auto& lifetime = holder_.settings().parked_ttl;
  if (!lifetime || tally().count == 0) return;
  due.consider(Due::What::discard, *list_,
               [&lifetime](const Row& row) { return row.stamp + lifetime->count(); });
}

bool ParkedMessages::expire(const Row& row) {
  const Settings& settings = holder_.settings();
  if (!settings.track && !settings.dedupes() && !settings.groups.by) {
    remove_unread(row);
    return true;
  }
  const auto message = read_front(holder_.store(), *list_, row);
  if (message) discard(row, *message);
  return message.has_value();
}

}  // namespace waybill::broker
