#include "admin/figures.h"

#include "admin/encoding.h"
#include "broker/broker.h"
#include "broker/groups/groups.h"
#include "broker/streams/stream.h"

namespace waybill::admin {

void Backlog::add(const broker::Holder& holder) {
  scheduled += holder.scheduled().tally().count;
  parked += holder.parked().tally().count;
  if (holder.kind() == broker::Kind::queue) {
    const auto& queue = static_cast<const broker::Queue&>(holder);
    const store::Tally waiting = queue.ready();
    const store::Tally taken = queue.unacked();
    ready += waiting.count;
    unacked += taken.count;
    ready_bytes += waiting.body_bytes;
    unacked_bytes += taken.body_bytes;
    messages = ready + unacked;
    bytes = ready_bytes + unacked_bytes;
    consumers += queue.consumers().size();
    if (queue.groups() != nullptr) groups_held += queue.groups()->held_keys();
    if (const broker::Pace* pace = queue.find_pace()) {
      paused += pace->state() == broker::QueueState::paused ? 1 : 0;
      tripped += pace->state() == broker::QueueState::tripped ? 1 : 0;
    }
  }
}

json::object to_json(const broker::RequeueLoop& loop) {
  return {{"message_id", loop.message_id ? json::string(as_text(*loop.message_id)) : json::value()},
          {"returns", loop.returns}};
}

Snapshot::Snapshot(const broker::Holder& holder)
    : kind(holder.kind()),
      vhost(holder.vhost().name()),
      declaration(holder.declaration()),
      rated{broker::Reading::of(holder), holder.broker().sampler().trend_of(holder),
            holder.broker().sampler().span()},
      delivery_limit(holder.settings().retry.effective_limit()),
      counts_deliveries(holder.settings().retry.counts()) {
  backlog.add(holder);
  if (holder.policy() != nullptr) {
    policy = holder.policy()->name;
    policy_definition = holder.policy()->definition;
  }
  if (const broker::Policy* imposed = holder.policy(broker::Tier::operator_policy)) {
    operator_policy = imposed->name;
    operator_definition = imposed->definition;
  }
  if (kind == broker::Kind::exchange) {
    delayed = static_cast<const broker::Exchange&>(holder).delayed();
    return;
  }
  const auto& queue = static_cast<const broker::Queue&>(holder);
  oldest_ready = broker::oldest_ready(queue);
  if (const broker::RequeueLoop* loop = queue.requeue_loop()) requeue_loop = *loop;
  if (const broker::Stream* stream = queue.stream()) {
    offsets.emplace(stream->first_offset(), stream->next_offset());
  }
  if (const broker::Pace* pace = queue.find_pace()) {
    state = pace->state();
    paused_until = pace->paused_until();
  }
}

}  // namespace waybill::admin
