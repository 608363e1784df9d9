#include "session/client_changes.h"

#include <algorithm>

namespace waybill::session {

ClientChanges::ClientChanges(Sessions& sessions, broker::ObjectId vhost)
    : Task(broker::Stage::background, vhost),
      sessions_(sessions),
      store_(sessions.broker().store()),
      vhost_(vhost),
      charge_(sessions.ledger().charge(Account::unacked, 0)) {}

void ClientChanges::add_return(broker::Returned returned) {
  if (!returns_) returns_ = std::make_shared<broker::Returns>(sessions_.broker(), vhost_);
  has_returned_ = true;
  returns_->add(std::move(returned));
  charge_.resize(returns_->pending() * sizeof(broker::Delivery));
}

void ClientChanges::start_returns() {
  if (!returns_) return;
  returns_->start();
  if (run() != Progress::done) sessions_.broker().scheduler().wake(*this);
}

Progress ClientChanges::run() {
  charge_.resize(returns_pending() * sizeof(broker::Delivery));
  return returns_pending() > 0 ? Progress::waiting : Progress::done;
}

bool ClientChanges::all_made() {
  if (returns_pending() > 0) return false;
  if (std::exchange(has_returned_, false)) note();
  return true;
}

bool ClientChanges::are_visible() {
  return all_made() || (all_requeued() && sessions_.broker().moves().are_held_up());
}

store::Offset ClientChanges::to_await(store::Offset wanted) const {
  return store_.stalled() ? end_ : std::max(end_, wanted);
}

}  // namespace waybill::session
