#include "broker/history/copies.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

/// The low half of a copy's key is the list that it is in.
store::ListId copies_hash(const Vhost& vhost, std::string_view message_id) {
  return hash_key(vhost.id(), KeySpace::copies, message_id).high;
}

std::string_view state_of_copy(const Holder& holder, const store::List& list, const Row& row) {
  if (area_of(list.id()) == Area::parked) return "parked";
  if (holder.kind() == Kind::exchange ||
      std::ranges::count(static_cast<const Queue&>(holder).lanes(), &list) == 0) {
    return "scheduled";
  }
  return holder.settings().stream || list.is_waiting(row) ? "ready" : "unacked";
}

}  // namespace

[[gnu::noinline]] void note_copy(const Holder& holder, const amqp::Properties& properties,
                                 const Row& row) {
  if (!holder.settings().track || !properties.message_id) return;
  holder.store().meter().add(cost::kRow);
  holder.store().keys().add({copies_hash(holder.vhost(), *properties.message_id),
                             static_cast<std::int64_t>(raw(row.list))},
                            Row{.id = row.id, .offset = row.offset});
}

std::vector<TracedCopy> find_copies(const Vhost& vhost, std::string_view message_id) {
  Broker& broker = vhost.broker();
  std::vector<TracedCopy> copies;
  for (const Row& key : broker.store().keys().all_messages(copies_hash(vhost, message_id))) {
    broker.meter().add(cost::kRow);
    const Row row{.list = static_cast<store::ListId>(key.rank), .id = key.id, .offset = key.offset};
    const Holder* holder = broker.registry().find(owner_of(row.list));
    const store::List* list = broker.store().find_list(row.list);
    if (holder == nullptr || list == nullptr || !list->holds(row)) continue;
    copies.push_back({holder, row.id, state_of_copy(*holder, *list, row)});
  }
  std::ranges::sort(copies, {}, &TracedCopy::id);
  return copies;
}

}  // namespace waybill::broker
