#include "links/federation/binding_mirror.h"

namespace waybill::links {

using BindingOrder = broker::Exchange::BindingOrder;

bool BindingMirror::read_next(const broker::Exchange& exchange) {
  if (has_read_all_) return false;
  const auto next = exchange.bindings().upper_bound(BindingOrder::Key(read_to_));
  has_read_all_ = next == exchange.bindings().end();
  if (has_read_all_) return false;
  read_to_ = BindingOrder::key(*next);
  count(*next, true);
  return true;
}

void BindingMirror::on_binding(const broker::Binding& binding, bool added) {
  if (has_read_all_ || BindingOrder::key(binding) <= BindingOrder::Key(read_to_)) {
    count(binding, added);
  }
}

void BindingMirror::count(const broker::Binding& binding, bool added) {
  binding.source->store().meter().add(cost::kMove);
  const Route route{binding.routing_key, binding.arguments};
  std::size_t& count = counts_[route];
  if (added ? count++ > 0 : --count > 0) return;
  if (!added) counts_.erase(route);
  if (changed_.erase(route) == 0) changed_.insert(route);
}

std::optional<BindingMirror::Change> BindingMirror::next_change() {
  if (changed_.empty()) return std::nullopt;
  Route route = std::move(changed_.extract(changed_.begin()).value());
  const bool is_bound = counts_.contains(route);
  return Change{std::move(route.first), std::move(route.second), is_bound};
}

}  // namespace waybill::links
