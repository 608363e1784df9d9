#include "store/lists.h"

#include <utility>

namespace waybill::store {
namespace {

constexpr std::size_t kListsPerSlice = 2048;

/// Calls `visit(saved, purges, bytes)` for each list.
template <typename Visit>
void for_each_saved(std::string_view encoded, const Visit& visit) {
  for (Decoder in(encoded, "a checkpoint"); !in.done();) {
    const std::string_view rest = in.rest();
    const auto saved = in.value<SavedList>();
    Purges purges = read_purges(saved, in);
    visit(saved, std::move(purges), rest.substr(0, rest.size() - in.rest().size()));
  }
}

void append_saved(std::string& out, const SavedList& saved, const Purges& purges) {
  const auto append_array = [&out](std::string_view array) {
    out.append(bytes_of<std::uint64_t>(array.size())).append(array);
  };
  out.append(bytes_of(saved));
  append_array(bytes_of(purges.sweeps));
  if (saved.spares != 0) append_array(bytes_of(purges.spared));
}

}  // namespace

Purges read_purges(const SavedList& saved, Decoder& in) {
  Purges purges{in.array<Sweep>()};
  if (saved.spares != 0) purges.spared = in.array<MessageId>();
  return purges;
}

List& Lists::open(ListId id) {
  auto& found = lists_[id];
  if (!found) found = std::make_unique<List>(id, index_);
  return *found;
}

List* Lists::find(ListId id) {
  const auto found = lists_.find(id);
  return found == lists_.end() ? nullptr : found->second.get();
}

void Lists::begin_sweep(List& list, const Purge& purge, std::span<const MessageId> spared) {
  // A list that is closing also loses what was taken, which may lie below its floor.
  const Place start = purge.first_id == MessageId{} ? Place{} : list.floor();
  list.purges_.begin({purge.first_id, purge.end_id, start, list.last_}, spared);
  list.waiting_[1] -= purge.durable;
  list.waiting_[0] = {};
  list.touch();
  sweeping_.insert(list.id());
}

void Lists::end_sweep(List& list, MessageId end_id) {
  // The purge may be unknown, if it came before the log first named the list.
  if (list.purges_.empty() || list.purges_.sweeps.front().end_id != end_id) return;
  list.purges_.end_oldest();
  list.touch();
  if (list.purges_.empty()) sweeping_.erase(list.id());
  note_if_finished(list);
}

void Lists::close(List& list) {
  list.closed_ = true;
  list.touch();
  note_if_finished(list);
}

void Lists::note_if_finished(const List& list) {
  if (list.closed_ && list.purges_.empty()) finished_.push_back(list.id());
}

void Lists::drop_finished() {
  for (const ListId id : std::exchange(finished_, {})) {
    const auto found = lists_.find(id);
    if (found == lists_.end()) continue;
    if (found->second->durable_) append_saved(changes_, {.id = id, .closed = 1}, {});
    lists_.erase(found);
  }
}

void Lists::assume_taken_through(MessageId id) {
  for (auto& [list_id, list] : lists_) set_taken({list_id, id});
}

std::vector<TakenMark> Lists::taken_marks() const {
  std::vector<TakenMark> marks;
  for (const auto& [id, list] : lists_) {
    if (list->durable_) marks.push_back({id, list->ever_taken_through()});
  }
  return marks;
}

std::vector<MessageId> Lists::picked() const {
  std::vector<MessageId> ids;
  for (const auto& [id, list] : lists_) {
    if (list->picked_) ids.insert(ids.end(), list->picked_->begin(), list->picked_->end());
  }
  return ids;
}

void Lists::set_taken(const TakenMark& mark) {
  List* list = find(mark.list);
  if (list == nullptr) return;
  list->taken_before_start_ = mark.through;
  list->touch();
}

bool Lists::release_memory() {
  for (std::size_t left = kListsPerSlice; left > 0 && !index_.used.empty(); --left) {
    auto& list = static_cast<List&>(index_.used.front());
    index_.used.pop_front();
    list.release_memory();
  }
  return !index_.used.empty();
}

void Lists::restore(std::string_view encoded) {
  for_each_saved(encoded, [this](const SavedList& saved, Purges purges, auto) {
    if (!purges.empty()) sweeping_.insert(saved.id);
    note_if_finished(
        *(lists_[saved.id] = std::make_unique<List>(saved, std::move(purges), index_)));
  });
}

bool Lists::note_changes() {
  const std::size_t all_bytes = lists_.size() * (sizeof(SavedList) + sizeof(std::uint64_t));
  // Lists may change as fast as they are noted, and then going on would only pile up old states.
  if (changes_.size() > 2 * all_bytes) return false;
  // Growing it later would copy it all in one turn.
  if (changes_.empty()) changes_.reserve(3 * all_bytes);
  return note_some_changes();
}

bool Lists::note_some_changes() {
  for (std::size_t left = kListsPerSlice; left > 0 && !index_.unsaved.empty(); --left) {
    auto& list = static_cast<List&>(index_.unsaved.front());
    index_.unsaved.pop_front();
    if (list.durable_) append_saved(changes_, list.save(), list.purges_);
    index_.meter.add(cost::kLookUp);
  }
  return !index_.unsaved.empty();
}

std::string Lists::take_changes() {
  while (note_some_changes()) {
  }
  return std::exchange(changes_, {});
}

std::string Lists::with_changes(std::string_view encoded, std::string_view changes) {
  boost::unordered_flat_map<ListId, const char*> latest;
  for_each_saved(changes, [&](const SavedList& saved, const auto&, std::string_view bytes) {
    latest[saved.id] = bytes.data();
  });
  std::string out;
  for (const std::string_view part : {encoded, changes}) {
    for_each_saved(part, [&](const SavedList& saved, const Purges& purges, std::string_view bytes) {
      const auto last = latest.find(saved.id);
      const bool outdated = last != latest.end() && last->second != bytes.data();
      const bool finished = saved.closed != 0 && purges.empty();
      if (!outdated && !finished) out += bytes;
    });
  }
  out.shrink_to_fit();
  return out;
}

}  // namespace waybill::store
