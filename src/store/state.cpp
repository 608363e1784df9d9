#include "store/state.h"

#include <algorithm>

#include "store/checkpoint.h"

namespace waybill::store {

void State::removed_twice() { report_damage("the log", "removes a message that is not there"); }

void State::apply(RecordType type, Offset offset, std::string_view record) {
  Decoder in(record, "the log");
  if (type == RecordType::message) return apply_message(offset, record, in);
  (void)in.value<RecordHeader>();
  switch (type) {
    case RecordType::removal: {
      const auto removal = in.value<Removal>();
      if (in_scratch(removal.segment) || !live_bytes.all().contains(removal.segment))
        in.malformed();
      return remove(list(removal.list), removal, Standing::waiting);
    }
    case RecordType::expiry: {
      const auto row = in.value<Row>();
      return add_row(list(row.list), row);
    }
    case RecordType::key:
      return add_key(in.value<Row>());
    case RecordType::attempts:
      if (const auto entry = in.value<Attempts>(); live.durable.contains(entry.id)) {
        attempts[entry.id] = entry.count;
      }
      return;
    case RecordType::purge: {
      const auto purged = in.value<Purge>();
      return purge(list(purged.list), purged);
    }
    case RecordType::swept: {
      const auto swept = in.value<Swept>();
      if (List* found = find_list(swept.list)) end_sweep(*found, swept.end_id);
      return;
    }
    case RecordType::close:
      return close(list(in.value<ListId>()));
    case RecordType::define: {
      const auto name = in.text();
      applied_catalog_end = offset + record.size();
      return define(name, in.text());
    }
    case RecordType::start:
      stopped_cleanly = false;
      return;
    case RecordType::stop:
      return apply_stop(in);
    default:
      in.malformed();
  }
}

void State::apply_stop(Decoder& in) {
  while (!in.done()) {
    const auto mark = in.value<TakenMark>();
    if (List* found = find_list(mark.list)) found->taken_before_start_ = mark.through;
  }
  stopped_cleanly = true;
}

void State::apply_message(Offset offset, std::string_view record, Decoder& in) {
  const auto header = in.value<MessageHeader>();
  if (header.first_id < next_id || header.content_start > record.size()) in.malformed();
  for (std::uint32_t copy = 0; copy < header.copies; ++copy) {
    const auto target = in.value<Target>();
    add_message(list(target.list), {target.list, target.rank, header.first_id + copy, offset,
                                    header.record.bytes, header.body_bytes, target.stamp});
  }
}

void State::add_key(const Row& row) {
  if (row.stamp != 0 && row.id >= next_serial) {
    next_serial = row.id + 1;
  } else if (row.stamp != 0 && keys.replace(row)) {
    return;
  }
  keys.insert(row);
}

void State::purge(List& list, const Purge& purge) {
  // A list that is closing also loses what was taken, which may lie below its floor.
  const Place start = purge.first_id == 0 ? Place{} : list.floor();
  list.sweeps_.push_back({purge.first_id, purge.end_id, start, list.last_});
  list.waiting_[1] -= purge.durable;
  list.waiting_[0] = {};
  unsettled.insert(list.id());
  // Transient messages leave no trace in the log, but their ids must not come back under a purge.
  next_id = std::max(next_id, purge.end_id);
}

void State::end_sweep(List& list, MessageId end_id) {
  // The purge may be unknown, if it came before the log first named the list.
  if (!list.sweeps_.empty() && list.sweeps_.front().end_id == end_id) {
    list.sweeps_.erase(list.sweeps_.begin());
  }
  if (list.sweeps_.empty() && !list.closed_) unsettled.erase(list.id());
}

void State::close(List& list) {
  list.closed_ = true;
  unsettled.insert(list.id());
}

void State::define(std::string_view name, std::string_view value) {
  if (value.empty()) {
    catalog_.erase(std::string(name));
  } else {
    catalog_[std::string(name)] = value;
  }
  encoded_catalog_ = nullptr;
}

List& State::list(ListId id) {
  auto& found = lists_[id];
  if (!found) found = std::make_unique<List>(id, index);
  return *found;
}

List* State::find_list(ListId id) {
  const auto found = lists_.find(id);
  return found == lists_.end() ? nullptr : found->second.get();
}

void State::drop_closed_lists() {
  std::vector<std::unique_ptr<List>> dropped;
  const auto finished = [](const List* list) { return list->closed_ && list->sweeps_.empty(); };
  bool listed = false;
  std::erase_if(unsettled, [&](ListId id) {
    const auto found = lists_.find(id);
    if (!finished(found->second.get())) return false;
    index.memtable_rows -= found->second->memtable_.rows.size();
    listed |= found->second->listed_;
    dropped.push_back(std::move(found->second));
    lists_.erase(found);
    return true;
  });
  if (listed) std::erase_if(index.changed, finished);
}

void State::assume_all_taken() {
  for (auto& [id, list] : lists_) list->taken_before_start_ = next_id - 1;
}

std::vector<TakenMark> State::taken_marks() const {
  std::vector<TakenMark> marks;
  for (const auto& [id, list] : lists_) {
    if (list->durable_) marks.push_back({id, list->save().taken_through});
  }
  return marks;
}

void State::release_memory() {
  for (auto& [id, list] : lists_) list->release_memory();
  keys.release_memory();
  live.durable.shrink();
  live.transient.shrink();
  attempts.rehash(0);
}

void State::save(Checkpoint& checkpoint) {
  if (!encoded_catalog_) {
    Encoder out;
    for (const auto& [name, value] : catalog_) {
      out.text(name);
      out.text(value);
    }
    encoded_catalog_ = std::make_shared<const std::string>(out.finish());
  }
  checkpoint.catalog = encoded_catalog_;
  checkpoint.header.next_id = next_id;
  checkpoint.header.next_serial = next_serial;
  live.durable.shrink();
  checkpoint.live = std::make_shared<const Liveness>(Liveness{live.durable.share(), {}});

  for (const auto& [id, count] : attempts) {
    if (live.durable.contains(id)) checkpoint.attempts.push_back({id, count});
  }
  for (const auto& [segment, bytes] : live_bytes.all()) {
    if (!in_scratch(segment)) checkpoint.live_bytes.push_back({segment, bytes});
  }
  std::ranges::sort(checkpoint.live_bytes, {}, &SegmentUse::segment);

  Encoder out;
  for (const auto& [id, list] : lists_) {
    if (!list->durable_) continue;
    out.value(list->save());
    out.array(list->sweeps_);
  }
  checkpoint.lists = out.finish();
  checkpoint.list_runs = index.runs;
  checkpoint.key_runs = keys.runs();
}

void State::restore(const Checkpoint& checkpoint) {
  for (Decoder in(*checkpoint.catalog, "a checkpoint"); !in.done();) {
    const auto name = in.text();
    catalog_.emplace_hint(catalog_.end(), name, in.text());
  }
  next_id = checkpoint.header.next_id;
  next_serial = checkpoint.header.next_serial;
  stopped_cleanly = checkpoint.header.clean != 0;
  live.durable = checkpoint.live->durable;
  for (const auto& entry : checkpoint.attempts) attempts.emplace(entry.id, entry.count);
  for (const auto& use : checkpoint.live_bytes) live_bytes.add(use.segment, use.bytes);

  for (Decoder in(checkpoint.lists, "a checkpoint"); !in.done();) {
    const auto saved = in.value<SavedList>();
    auto sweeps = in.array<Sweep>();
    if (!sweeps.empty() || saved.closed != 0) unsettled.insert(saved.id);
    lists_.emplace(saved.id, std::make_unique<List>(saved, std::move(sweeps), index));
  }
  index.runs = checkpoint.list_runs;
  keys.runs() = checkpoint.key_runs;
}

}  // namespace waybill::store
