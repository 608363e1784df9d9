#include "broker/groups/group_cache.h"

#include <algorithm>

namespace waybill::broker {

GroupCache::Epoch GroupCache::begin_epoch() { return *intact_.insert(Epoch{++epochs_}).first; }

GroupCache::Slot& GroupCache::use(Epoch epoch, GroupKey key, bool all_known) {
  while (bytes_ > bytes_max_ && slots_.size() > 1) {
    intact_.erase(by_use_.front().epoch);
    erase(by_use_.front());
  }
  std::unique_ptr<Slot>& slot = slots_[{epoch, key}];
  if (slot) {
    by_use_.erase(by_use_.iterator_to(*slot));
  } else {
    slot = take_spare();
    slot->epoch = epoch;
    slot->group.begin(key, all_known && is_intact(epoch));
    charge(*slot);
  }
  by_use_.push_back(*slot);
  return *slot;
}

std::unique_ptr<GroupCache::Slot> GroupCache::take_spare() {
  if (spares_.empty()) return std::make_unique<Slot>();
  std::unique_ptr<Slot> slot = std::move(spares_.back());
  spares_.pop_back();
  slot->turn = slot->charged_bytes = 0;
  slot->rests = false;
  return slot;
}

void GroupCache::erase(Slot& slot) {
  bytes_ -= slot.charged_bytes;
  by_use_.erase(by_use_.iterator_to(slot));
  const auto found = slots_.find({slot.epoch, slot.group.key()});
  if (spares_.size() < groups_max() / 8 &&
      slot.group.memory_bytes() <= sizeof(Group) + (2 * sizeof(Row))) {
    spares_.push_back(std::move(found->second));
  }
  slots_.erase(found);
}

std::size_t GroupCache::rows_each() const {
  // Their vectors have room to spare, and the groups themselves take some.
  const std::size_t share = bytes_max_ / (3 * sizeof(Row) * (slots_.size() + 1));
  return std::clamp<std::size_t>(share, 2, kGroupRowsMax);
}

}  // namespace waybill::broker
