#include "broker/handover/loan.h"

#include "broker/broker.h"
#include "broker/groups/groups.h"

namespace waybill::broker {
namespace {

/// If the borrower dies, timers are late by up to this.
constexpr Duration kLoanSpan = std::chrono::seconds(5);

bool has_retrying_keys(const Queue& queue) {
  if (queue.scheduled().tally().count == 0) return false;
  if (queue.groups()->is_regrouping()) return true;
  const store::Page page =
      queue.groups()->index().list(Part::retrying).browse({}, 1, IfCold::defer);
  return !page.rows.empty() || !page.at_end;
}

/// A listing starts where `front` last was, and would otherwise pass all that has gone since.
void forget_those_gone(Holder& holder) {
  for (const Area area : {Area::scheduled, Area::recurring, Area::parked}) {
    if (store::List* list = holder.store().find_list(holder.list_id(area))) (void)list->front();
  }
  if (holder.kind() != Kind::queue || holder.settings().stream) return;
  for (store::List* lane : static_cast<Queue&>(holder).lanes()) (void)lane->front();
}

}  // namespace

void lend(Holder& holder) {
  holder.set_lent_until(holder.broker().now() + kLoanSpan);
  forget_those_gone(holder);
  // It is what holds the deliveries back.
  if (holder.kind() == Kind::queue) (void)static_cast<Queue&>(holder).pace();
}

void end_loan(Holder& holder) {
  holder.set_lent_until({});
  holder.vhost().timers().ask_again(holder);
  if (holder.kind() == Kind::queue) static_cast<Queue&>(holder).dispatcher().wake();
}

std::vector<State> states_to_lend(Holder& holder) {
  using enum State;
  if (holder.settings().stream) return {scheduled, parked};
  // A message that falls due belongs behind those that are ready, so they go first.
  if (holder.kind() != Kind::queue || static_cast<Queue&>(holder).groups() == nullptr) {
    return {ready, scheduled, parked};
  }
  // What holds a key must be there before the key's ready messages are.
  const auto& queue = static_cast<Queue&>(holder);
  if (queue.ready().count > 0 && has_retrying_keys(queue)) return {parked, retrying, ready};
  return {parked, ready, scheduled};
}

}  // namespace waybill::broker
