#include "broker/queues/dead_letters.h"

#include "broker/broker.h"
#include "broker/queues/death.h"
#include "broker/queues/error_texts.h"
#include "broker/routing/placement.h"

namespace waybill::broker {
namespace {

/// `dead` has its death recorded, and still names the exchange and key that it had come by.
Move send_dead_letter(Queue& from, const Message& dead, IfFull if_full) {
  const Settings& settings = from.settings();
  Message letter = dead;
  letter.notes = dead.notes.lasting();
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

void dead_letter(Queue& queue, const Message& message, Reason reason, bool durable) {
  if (reason == Reason::expired) {
    queue.count(&Counters::expired);
    queue.trace(message, {Event::expired});
  }
  if (!queue.settings().dead_letter_exchange) {
    if (is_parked_for(reason, queue.settings()))
      return queue.parked().add(message, reason, {}, durable);
    if (reason != Reason::expired) queue.trace(message, {Event::discarded, reason});
    return;
  }
  const std::string properties = record_death(message, queue.name(), reason, queue.broker().now());
  queue.store().meter().add(cost::kMove + properties.size());
  Message dead = message;
  dead.properties = properties;
  dead.flags = Message::kOwnDeaths | Message::kMoved | (message.flags & Message::kRekeyed);
  queue.trace(message, {Event::dead_lettered, reason});
  const Move move = send_dead_letter(queue, dead, IfFull::overflow);
  if (move.reached_any) queue.count(&Counters::dead_lettered);
  if (move.failure != Reason::none) queue.parked().add(dead, move.failure, move.missed, durable);
}

bool end_waiting(Queue& queue, const store::List& due_from, const Row& row, Reason reason) {
  store::Store& store = queue.store();
  const auto remove = [&] {
    queue.note_activity();
    store.remove(queue.lane_of(row), row, store::Standing::waiting);
    store.meter().add(cost::kMessage);
  };
  const auto read_and_end = [&] {
    LastError error(queue, row, IfCold::defer);
    auto message = error.is_deferred() ? std::nullopt : read_front(store, due_from, row);
    if (!message) return false;
    error.add_to(*message);
    remove();
    message->damaged ? queue.parked().add_damaged(*message, row)
                     : dead_letter(queue, *message, reason, row.durable());
    return true;
  };
  if (queue.settings().dead_letter_exchange) return queue.broker().moves().attempt(read_and_end);
  // A drop frees space, so it never waits for any.
  if (queue.settings().track) return read_and_end();
  remove();
  if (reason == Reason::expired) queue.count(&Counters::expired);
  return true;
}

Skip replay_parked(Queue& queue, const Row& row, const Message& message) {
  if (message.parked_for != Reason::delivery_limit && message.parked_for != Reason::rejected) {
    return queue.parked().end_replay(row, message, send_dead_letter(queue, message, IfFull::stay));
  }
  if (!queue.has_room_for(message)) return Skip::full;
  Message fresh = message.afresh();
  fresh.notes.first_id = message.notes.first_id;
  queue.make_ready(fresh, queue.broker().now(), row.durable());
  return queue.parked().end_replay(row, message, {.reached_any = true});
}

}  // namespace waybill::broker
