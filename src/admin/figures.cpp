#include "admin/figures.h"

#include <algorithm>
#include <tuple>

#include "broker/broker.h"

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
  }
}

void Backlog::add(const broker::Vhost& vhost) {
  for (const auto& [name, queue] : vhost.queues()) {
    add(*queue);
  }
  for (const auto& [name, exchange] : vhost.exchanges()) {
    add(*exchange);
  }
}

Snapshot::Snapshot(const broker::Holder& holder)
    : kind(holder.kind()),
      id(holder.id()),
      vhost(holder.vhost().name()),
      declaration(holder.declaration()),
      counters(holder.counters()),
      trend(holder.broker().statistics().activity.trend_of(holder)),
      delivery_limit(holder.settings().retry.effective_limit()),
      counts_deliveries(holder.settings().retry.counts()) {
  backlog.add(holder);
  if (holder.policy() != nullptr) {
    policy = holder.policy()->name;
    policy_definition = holder.policy()->definition;
  }
  if (kind == broker::Kind::exchange) {
    delayed = static_cast<const broker::Exchange&>(holder).delayed();
  }
}

std::vector<Snapshot> snapshots_of(const std::vector<broker::Vhost*>& vhosts, broker::Kind kind) {
  std::vector<const broker::Holder*> holders;
  const auto gather = [&](const auto& by_name) {
    for (const auto& [name, holder] : by_name) {
      holders.push_back(holder.get());
    }
  };
  for (const broker::Vhost* vhost : vhosts) {
    kind == broker::Kind::queue ? gather(vhost->queues()) : gather(vhost->exchanges());
  }
  std::vector<Snapshot> snapshots;
  snapshots.reserve(holders.size());
  for (const broker::Holder* holder : holders) {
    snapshots.emplace_back(*holder);
  }
  return snapshots;
}

std::vector<const Snapshot*> in_order(const std::vector<Snapshot>& snapshots) {
  std::vector<const Snapshot*> ordered;
  ordered.reserve(snapshots.size());
  for (const Snapshot& snapshot : snapshots) {
    ordered.push_back(&snapshot);
  }
  std::ranges::sort(
      ordered, {}, [](const Snapshot* one) { return std::tie(one->vhost, one->declaration.name); });
  return ordered;
}

}  // namespace waybill::admin
