#include "store/state.h"

#include <algorithm>

#include "store/checkpoint.h"

namespace waybill::store {
namespace {

/// What a message adds to the live bytes of its body's segment. See `Retention` for scratch space.
std::uint64_t body_weight(const Row& row) {
  const std::uint64_t bytes = sizeof(BodyHeader) + row.body_bytes;
  return !row.durable() && row.reuses_body() ? std::max(bytes, kScratchSegmentSpan) : bytes;
}

}  // namespace

void CheckpointChanges::apply(const Checkpoint& previous, Checkpoint& next) const {
  next.catalog = catalog.empty() ? previous.catalog
                                 : std::make_shared<const std::string>(
                                       TrackedCatalog::with_changes(*previous.catalog, catalog));
  next.lists = Lists::with_changes(previous.lists, lists);
}

void State::removed_twice() { report_damage("the log", "removes a message that is not there"); }

void State::apply(RecordType type, Offset offset, std::string_view record) {
  Decoder in(record, "the log");
  if (!is_of_message(type)) (void)in.value<RecordHeader>();
  switch (type) {
    case RecordType::message:
    case RecordType::head:
      return apply_message(offset, in);
    case RecordType::body:
      return;
    case RecordType::removal:
      return apply_removal(in);
    case RecordType::entry: {
      const auto row = read_trimmed<Row>(in);
      return add_row(lists.open(row.list), row);
    }
    case RecordType::key:
      return add_key(read_trimmed<Row>(in));
    case RecordType::attempts:
      if (const auto entry = in.value<Attempts>(); live.durable.contains(entry.id)) {
        attempts[entry.id] = entry.count;
      }
      return;
    case RecordType::purge: {
      const auto purged = in.value<Purge>();
      return purge(lists.open(purged.list), purged, read_spared(in));
    }
    case RecordType::swept: {
      const auto swept = in.value<Swept>();
      if (List* found = lists.find(swept.list)) lists.end_sweep(*found, swept.end_id);
      return;
    }
    case RecordType::close:
      return lists.close(lists.open(in.value<ListId>()));
    case RecordType::define: {
      const auto name = in.text();
      applied_catalog_end = offset + record.size();
      return catalog.define(name, in.text());
    }
    case RecordType::next_id:
      next_id = std::max(next_id, in.value<MessageId>());
      return;
    case RecordType::start:
      stopped_cleanly = false;
      return;
    case RecordType::stop:
      return apply_stop(in);
    default:
      in.malformed();
  }
}

void State::apply_message(Offset offset, Decoder& in) {
  const std::string_view record = in.rest();
  const auto header = in.value<MessageHeader>();
  if (header.first_id < next_id || header.content_start > record.size()) in.malformed();
  Decoder targets(in.take(std::size_t{header.copies} * sizeof(Target)), "the log");
  const Offset body = header.record.type == RecordType::head ? in.value<Offset>() : Offset{};
  if (in_scratch(body)) in.malformed();
  for (MessageId id = header.first_id; !targets.done(); ++id) {
    const auto target = targets.value<Target>();
    const Row row{target.list,         target.rank,       id,           offset,
                  header.record.bytes, header.body_bytes, target.stamp, body};
    add_message(lists.open(target.list), row);
    if (row.has_body_apart()) retain_body(row);
  }
}

void State::apply_removal(Decoder& in) {
  const auto removal = read_trimmed<Removal>(in);
  if (in_scratch(removal.segment) || live_bytes.in(removal.segment) == 0) in.malformed();
  remove(lists.open(removal.list), removal, Standing::waiting);
  if (removal.body_segment == Offset{}) return;
  free_bytes(removal.body_segment, removal.body_bytes + (removal.count * sizeof(BodyHeader)));
}

void State::apply_stop(Decoder& in) {
  while (!in.done()) lists.set_taken(in.value<TakenMark>());
  stopped_cleanly = true;
}

void State::retain_body(const Row& row) {
  live_bytes.add(segment_of(row.body), body_weight(row));
  if (row.durable() && row.reuses_body()) keys.insert(key_row(body_key(row.body), row));
}

void State::release_body(const Row& row) { free_bytes(segment_of(row.body), body_weight(row)); }

void State::add_key(const Row& row) {
  if (row.stamp != 0 && raw(row.id) >= next_serial) {
    next_serial = raw(row.id) + 1;
  } else if (row.stamp != 0 && keys.replace(row)) {
    return;
  }
  keys.insert(row);
}

void State::purge(List& list, const Purge& purge, std::span<const MessageId> spared) {
  lists.begin_sweep(list, purge, spared);
  // Transient messages leave no trace in the log, but their ids must not come back under a purge.
  next_id = std::max(next_id, purge.end_id);
}

bool State::release_memory() {
  if (lists.release_memory()) return true;
  keys.release_memory();
  live.durable.shrink();
  live.transient.shrink();
  attempts.rehash(0);
  return false;
}

CheckpointChanges State::save(Checkpoint& checkpoint) {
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
  checkpoint.list_runs = index.runs;
  checkpoint.key_runs = keys.runs();
  return {catalog.take_changes(), lists.take_changes()};
}

void State::restore(const Checkpoint& checkpoint) {
  catalog.restore(*checkpoint.catalog);
  lists.restore(checkpoint.lists);
  next_id = checkpoint.header.next_id;
  next_serial = checkpoint.header.next_serial;
  stopped_cleanly = checkpoint.header.clean != 0;
  live.durable = checkpoint.live->durable;
  for (const auto& entry : checkpoint.attempts) attempts.emplace(entry.id, entry.count);
  for (const auto& use : checkpoint.live_bytes) live_bytes.add(use.segment, use.bytes);
  index.runs = checkpoint.list_runs;
  keys.runs() = checkpoint.key_runs;
}

}  // namespace waybill::store
