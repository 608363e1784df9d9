// How a queue's messages die, and how they are brought back.

#include "broker/broker.h"
#include "broker/queues/death.h"
#include "broker/queues/queue.h"
#include "broker/routing/placement.h"

namespace waybill::broker {
namespace {

/// `dead` has its death recorded, and still names the exchange and key that it had come by.
Move send_dead_letter(Queue& from, const Message& dead, IfFull if_full) {
  const Settings& settings = from.settings();
  Message letter = dead;
  letter.notes = {.hidden_keys = dead.notes.hidden_keys};
  letter.parked_for = Reason::none;
  if (if_full == IfFull::stay) letter.flags |= Message::kReplayed;
  letter.exchange = settings.dead_letter_exchange ? *settings.dead_letter_exchange : dead.exchange;
  if (settings.dead_letter_key) {
    letter.routing_key = *settings.dead_letter_key;
    letter.notes.hidden_keys = {};
    letter.flags |= Message::kRekeyed;
  }
  const amqp::Properties properties = letter.parsed();
  const Directives directives = Directives::of_dead_letter(properties);
  Placement placement(from.vhost(), letter, properties, directives, Origin::dead_letter);
  Exchange* exchange = from.vhost().find_exchange(letter.exchange);
  if (!dead.notes.targets.empty()) {
    placement.aim_at(amqp::Array(dead.notes.targets));
  } else if (exchange != nullptr && settings.dead_letter_exchange) {
    (void)placement.route(*exchange);
  }
  Move move = placement.move(if_full);
  // The way round a cycle is a change of bindings, which a replay should then follow.
  if (move.failure == Reason::cycle && !move.reached_any) move.missed = dead.notes.targets;
  return move;
}

}  // namespace

void Queue::dead_letter(const Message& message, Reason reason, bool durable) {
  if (reason == Reason::expired) {
    count(&Counters::expired);
    trace(message, {Event::expired});
  }
  if (!settings_.dead_letter_exchange) {
    if (parks(reason)) return park(message, reason, {}, durable);
    if (reason != Reason::expired) trace(message, {Event::discarded, reason});
    return;
  }
  const std::string properties = record_death(message, name(), reason, broker_.now());
  Message dead = message;
  dead.properties = properties;
  dead.flags = Message::kOwnDeaths | Message::kMoved | (message.flags & Message::kRekeyed);
  trace(message, {Event::dead_lettered, reason});
  const Move move = send_dead_letter(*this, dead, IfFull::overflow);
  if (move.reached_any) count(&Counters::dead_lettered);
  if (move.failure != Reason::none) park(dead, move.failure, move.missed, durable);
}

Skip Queue::replay(const Row& row, const Message& message) {
  if (message.parked_for != Reason::delivery_limit && message.parked_for != Reason::rejected) {
    return end_replay(row, message, send_dead_letter(*this, message, IfFull::stay));
  }
  if (!has_room_for(message.body.size())) return Skip::full;
  Message fresh = message;
  fresh.flags &= ~Message::kRedelivered;
  fresh.parked_for = Reason::none;
  fresh.notes = {.hidden_keys = message.notes.hidden_keys};
  make_ready(fresh, broker_.now(), row.durable());
  return end_replay(row, message, {.reached_any = true});
}

void Queue::discard_parked(const Row& row, const Message& message) {
  // A reject has done this already, and the key may be that of a corrected message by now.
  if (message.parked_for != Reason::rejected) {
    forget_dedupe_key(*this, message.parsed(), time_of(row.stamp));
  }
  Holder::discard_parked(row, message);
}

Skip Queue::replay_dead_letter(const Row& row, const Message& message,
                               const std::function<bool(std::string_view)>& may_write_to) {
  const amqp::Properties properties = message.parsed();
  const auto death = last_death(properties);
  if (!death) return Skip::not_dead_letter;
  Queue* home = vhost().find_queue(death->queue);
  if (home == nullptr || home == this || !may_write_to(home->name())) return Skip::unroutable;
  if (!home->has_room_for(message.body.size())) return Skip::full;

  Message back = message;
  back.exchange = death->exchange;
  back.routing_key = death->routing_key;
  back.flags &= ~Message::kRedelivered;
  back.notes = {.hidden_keys = message.notes.hidden_keys};
  note_activity();
  store_.remove(lane_of(row), row, store::Standing::waiting);
  (settings_.track ? this : home)->trace(message, {Event::replayed});
  home->make_ready(back, broker_.now(), home->keeps(properties));
  return Skip::none;
}

}  // namespace waybill::broker
