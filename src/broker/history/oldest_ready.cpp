#include "broker/history/oldest_ready.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

/// A queue may have 256 lanes to read. Those that have been read stay in memory for the next call.
constexpr Work kOldestReadyWorkMax = 500'000;

bool may_have_retries(const Queue& queue) {
  return queue.settings().retry.has_wait() ||
         queue.store().find_list(queue.list_id(Area::scheduled)) != nullptr;
}

/// A row's stamp is when its message was first ready, from which the TTL runs. Only the message
/// itself tells when its retry fell due.
OldestReady ready_since(const Queue& queue, const Row& row) {
  const WallTime first = time_of(row.stamp);
  if (!may_have_retries(queue)) return {first};
  queue.store().meter().add(cost::kSystemCall);
  const auto message = read_head(queue.store(), row, IfCold::defer);
  if (!message) return {first, true};
  const WallTime due = time_of(message->notes.retry_at);
  return {due <= queue.broker().now() ? std::max(first, due) : first};
}

}  // namespace

OldestReady oldest_ready(const Queue& queue) {
  WorkMeter& meter = queue.store().meter();
  const Work stop_at = meter.done() + kOldestReadyWorkMax;
  OldestReady oldest;
  for (store::List* lane : queue.lanes()) {
    if (lane->waiting().count == 0) continue;
    meter.add(cost::kLookUp);
    const Row* front = !lane->window().empty() || meter.done() < stop_at ? lane->front() : nullptr;
    const auto [since, deferred] =
        front != nullptr ? ready_since(queue, *front) : OldestReady{.deferred = true};
    if (since) oldest.since = std::min(*since, oldest.since.value_or(kNever));
    oldest.deferred |= deferred;
  }
  return oldest;
}

}  // namespace waybill::broker
