#include "broker/inspection/transfers.h"

#include "broker/broker.h"
#include "broker/queues/death.h"
#include "broker/routing/placement.h"

namespace waybill::broker {
namespace {

/// Does what is left undone in the headers of a message that was waiting for its time. `edited`
/// then holds its properties.
void drop_directives(Message& message, std::string& edited) {
  if (auto unscheduled = without_schedule(message.parsed())) {
    message.properties = edited = std::move(*unscheduled);
  }
  // Only a delayed exchange stores these.
  for (const std::string_view name :
       {std::string_view("BCC"), header::kDeliveryDelay, amqp::kMovingName}) {
    const amqp::Properties properties = message.parsed();
    if (find_header(properties, name))
      message.properties = edited = without_header(properties, name);
  }
}

}  // namespace

void take_out(Holder& holder, State state, const Row& row, const Message& message) {
  if (is_scheduled(state)) return holder.scheduled().remove(row, message);
  if (state == State::parked) return holder.parked().remove(row, message);
  auto& queue = static_cast<Queue&>(holder);
  queue.note_activity();
  queue.store().remove(queue.lane_of(row), row, store::Standing::waiting);
}

Attempt Transfers::move(Holder& from, const Row& row, const Message& message, Queue& to) {
  Message arriving = message;
  std::string edited;
  if (state_ != State::ready) drop_directives(arriving, edited);
  return hand_over(from, row, message, arriving, to, Event::moved);
}

Attempt Transfers::replay_dead_letter(Holder& from, const Row& row, const Message& message,
                                      const MayWrite& may_write) {
  const auto death = death_to_undo(message.parsed(), from.name());
  if (!death) return {route_again(from, row, message, may_write)};
  Queue* home = from.vhost().find_queue(death->queue);
  if (home == nullptr || home == &from || !may_write(*home, {})) return {Skip::unroutable};
  Message back = message;
  back.exchange = death->exchange;
  back.routing_key = death->routing_key;
  return hand_over(from, row, message, back, *home, Event::replayed);
}

Attempt Transfers::hand_over(Holder& from, const Row& row, const Message& message, Message arriving,
                             Queue& to, Event event) {
  if (!to.has_room_for(arriving)) return {Skip::full};
  const bool durable = to.keeps(arriving.parsed());
  if (row.has_body_apart() && !arriving.body.is_shared(durable)) {
    const Step step = bodies_.load(from.store(), row, arriving);
    if (step != Step::next) return {.step = step};
    if (arriving.damaged) return {Skip::unroutable};
  }
  if (event == Event::moved) {
    from.trace(message, {event});
    to.trace(message, {Event::published});
  } else {
    (from.settings().track ? from : to).trace(message, {event});
  }
  take_out(from, state_, row, message);
  to.make_ready(arriving.afresh(), from.broker().now(), durable);
  return {};
}

Skip Transfers::route_again(Holder& from, const Row& row, const Message& message,
                            const MayWrite& may_write) const {
  const amqp::Properties properties = message.parsed();
  const auto address = original_address(properties);
  if (!address) return Skip::not_dead_letter;
  Exchange* exchange = from.vhost().find_exchange(address->exchange);
  if (exchange == nullptr ||
      address->routing_key != amqp::clip_to_short_string(address->routing_key) ||
      !may_write(*exchange, address->routing_key)) {
    return Skip::unroutable;
  }
  Message back = message.afresh();
  back.exchange = address->exchange;
  back.routing_key = address->routing_key;
  // Only that key routes it, since the queues of its `CC` and `BCC` have had their copies.
  back.flags |= Message::kMoved | Message::kReplayed | Message::kRekeyed;
  back.notes.hidden_keys = {};
  const Directives directives = Directives::of_dead_letter(properties);
  Placement placement(from.vhost(), back, properties, directives, Origin::moved);
  (void)placement.route(*exchange);
  // If only some of the queues took it, the next replay would give those a second copy.
  if (!placement.fits_everywhere()) return Skip::full;
  if (!placement.move(IfFull::stay).reached_any) return Skip::unroutable;
  from.trace(message, {Event::replayed});
  take_out(from, state_, row, message);
  return Skip::none;
}

}  // namespace waybill::broker
