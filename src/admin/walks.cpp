#include "admin/walks.h"

namespace waybill::admin {

Walk<broker::Holder> holders_of(const Call& call, Reach reach, std::optional<broker::Kind> kind) {
  return in_vhosts<broker::Holder>(
      call, reach,
      [walk = broker::HolderWalk(kind)](broker::Vhost& vhost, const auto& visit) mutable {
        const broker::Holder* holder = walk.next(vhost);
        if (holder != nullptr) visit(*holder);
        return holder != nullptr;
      });
}

bool OutboundWalk::operator()(broker::Exchange& source, const Visit<broker::Binding>& visit) {
  if (source.is_default() && !to_one_) {
    broker::Holder* queue = queues_.next(source.vhost());
    if (queue != nullptr) visit({&source, queue, queue->name()});
    return queue != nullptr;
  }
  using Order = broker::Exchange::BindingOrder;
  const auto next = source.bindings().upper_bound(Order::Key(after_));
  if (next == source.bindings().end()) return false;
  const broker::Holder& destination = *next->destination;
  if (to_one_ &&
      (destination.kind() != std::get<0>(after_) || destination.name() != std::get<1>(after_))) {
    return false;
  }
  after_ = Order::key(*next);
  source.broker().meter().add((3 * cost::kLookUp) + cost::bytes(next->arguments.size()));
  if (!destination.deleted()) visit(*next);
  return true;
}

Walk<broker::Binding> bindings_of(const Call& call) {
  auto in_one = [exchanges = broker::HolderWalk(broker::Kind::exchange),
                 source_id = broker::ObjectId(),
                 outbound = OutboundWalk()](broker::Vhost& vhost, const auto& visit) mutable {
    auto* source = static_cast<broker::Exchange*>(vhost.broker().registry().find(source_id));
    if (source != nullptr && &source->vhost() == &vhost && outbound(*source, visit)) return true;
    const broker::Holder* next = exchanges.next(vhost);
    if (next == nullptr) return false;
    source_id = next->id();
    outbound = {};
    return true;
  };
  return in_vhosts<broker::Binding>(call, Reach::seen, in_one);
}

}  // namespace waybill::admin
