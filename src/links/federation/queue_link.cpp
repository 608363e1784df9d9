#include "links/federation/queue_link.h"

#include "broker/routing/federation_router.h"

namespace waybill::links {

bool QueueLink::prepare_source(int round) {
  if (round == 0) ensure_original();
  return round > 0;
}

Subscription QueueLink::subscription() {
  return {upstream_name(), consumer_tag(),
          amqp::TableBuilder().add("x-priority", std::int64_t{-1}).release(), upstream().prefetch};
}

bool QueueLink::wants_messages() const {
  auto* queue = static_cast<broker::Queue*>(downstream());
  if (queue == nullptr) return false;
  // Another queue's link is no reason to fetch, or messages would go round for ever.
  const broker::Consumer* waiting = queue->consumers().first_in_turn();
  if (waiting == nullptr || waiting->priority < 0) return false;
  // Until the queue has had its turn, what has just come may yet find a consumer.
  if (source().consuming() != End::Consuming::no) {
    return queue->ready().count == 0 ||
           (queue->dispatcher().is_scheduled() && queue->ready().count <= upstream().prefetch);
  }
  return queue->ready().count == 0 && pending() <= upstream().prefetch;
}

bool QueueLink::edit(Draft& draft) {
  const amqp::Value before = draft.header(amqp::federation::kReceivedFrom);
  if (!before.as_array()) {
    draft.set_header(amqp::header::kOriginalExchange, draft.exchange);
    draft.set_header("x-original-routing-key", draft.routing_key);
  }
  // It has been routed already, and must reach no other queue here.
  if (const amqp::Value keys = draft.header("CC"); keys.type != amqp::FieldType::none) {
    draft.remove_header("CC");
    draft.set_header("x-original-cc", keys);
  }
  draft.exchange = "";
  draft.routing_key = name();

  // A message may go back and forth, so each upstream has one entry, which counts the visits.
  const std::string& uri = source().address().shown;
  std::int64_t visits = 0;
  others_.clear();
  for (const amqp::Value item : items_of(before)) {
    if (broker::field_in(item, "uri").raw == uri &&
        broker::field_in(item, "queue").raw == upstream_name()) {
      visits = broker::field_in(item, "visit-count").as_integer().value_or(0);
    } else {
      others_.add(item);
    }
  }
  entry_.clear();
  entry_.add("uri", uri)
      .add("queue", upstream_name())
      .add("redelivered", draft.redelivered)
      .add("visit-count", std::min(visits, std::int64_t{INT32_MAX}) + 1);
  mark_received(draft, entry_.view(), others_.view());
  return true;
}

}  // namespace waybill::links
