#include "broker/holder_walk.h"

#include "broker/broker.h"

namespace waybill::broker {

Holder* HolderWalk::next(Vhost& vhost) {
  vhost.broker().meter().add(2 * cost::kLookUp);
  HoldersByName& all = vhost.in_order(kind_);
  const auto found = after_ ? all.upper_bound(*after_) : all.begin();
  if (found != all.end()) {
    after_ = found->name();
    return &*found;
  }
  if (!both_kinds_) return nullptr;
  *this = HolderWalk(Kind::exchange);
  return next(vhost);
}

void visit_in_slices(Vhost& vhost, std::function<void(Holder&)> visit) {
  auto slice = [kept = vhost.shared_from_this(), visit = std::move(visit),
                walk = HolderWalk()]() mutable {
    while (Holder* holder = walk.next(*kept)) {
      visit(*holder);
      if (kept->broker().meter().slice_is_used()) return Progress::more;
    }
    return Progress::done;
  };
  vhost.broker().scheduler().start(Stage::background, vhost.id(), std::move(slice));
}

}  // namespace waybill::broker
