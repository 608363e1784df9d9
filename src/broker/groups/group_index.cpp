#include "broker/groups/group_index.h"

#include "broker/queues/queue.h"

namespace waybill::broker {

GroupIndex::GroupIndex(store::Store& store, ObjectId id) : store_(store), id_(id) {
  for (std::size_t part = 0; part < lists_.size(); ++part) {
    lists_.at(part) = &store.list(list_of(id, Area(static_cast<std::size_t>(Area::groups) + part)));
  }
}

Row GroupIndex::add(Part part, GroupKey key, const Row& message) {
  store::List& list = *lists_[static_cast<int>(part)];
  const Row entry = entry_for(message, list.id(), key);
  store_.add_entry(list, entry);
  return entry;
}

bool GroupIndex::has_any(Part part, GroupKey key) const {
  store::Page page{.reached = {key}};
  while (page.rows.empty() && !page.at_end) {
    page = list(part).with_rank(page.reached, 1, IfCold::wait);
  }
  return !page.rows.empty();
}

void GroupIndex::close() {
  for (store::List* list : lists_) store_.close(*list);
}

}  // namespace waybill::broker
