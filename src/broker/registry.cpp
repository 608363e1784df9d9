#include "broker/registry.h"

#include "broker/vhost.h"

namespace waybill::broker {

Registry::Registry(Random& random) : random_(random) {}

Registry::~Registry() = default;

ObjectId Registry::new_id() {
  while (true) {
    const ObjectId id{random_.next() >> (64 - kObjectIdBits)};
    if (!holders_.contains(id) && !retired_.contains(id)) return id;
  }
}

void Registry::add(Holder& holder) { holders_.emplace(holder.id(), &holder); }

void Registry::retire(std::unique_ptr<Holder> holder) {
  const ObjectId id = holder->id();
  holders_.erase(id);
  retired_[id] = {holder->vhost().shared_from_this(), std::move(holder)};
  released_.push_back(id);
  ++deletions_;
}

void Registry::end_turn() {
  for (const ObjectId id : std::exchange(released_, {})) {
    const auto found = retired_.find(id);
    if (found != retired_.end() && !found->second.holder->is_retained()) retired_.erase(found);
  }
}

}  // namespace waybill::broker
