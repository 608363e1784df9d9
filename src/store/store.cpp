#include "store/store.h"

#include <algorithm>
#include <utility>

#include "store/maintenance.h"
#include "store/recovery.h"

namespace waybill::store {
namespace {

constexpr std::size_t kRowsPerSweep = 4096;
constexpr std::size_t kReadAheadRows = 256;
constexpr std::size_t kReadAheadBytes = 4U << 20U;

}  // namespace

Store::Store(Disk& disk, Workers& workers, const Options& options)
    : options_(options),
      workers_(workers),
      jobs_(disk, workers),
      reader_(workers),
      state_(reader_),
      bodies_(reader_),
      log_(jobs_, options_),
      pacing_(log_, options_),
      scratch_(jobs_, state_, bodies_),
      following_(options.mirrored) {
  const Recovered recovered = recover(jobs_, options.log_id, state_, bodies_);
  // Batches that were to share a sync may have outlived a torn one before them.
  if (following_) cut_log(disk, recovered.end);
  log_.open(recovered.end, bodies_.find(recovered.end.offset)->file());
  log_.on_segment = [this](Offset segment, const std::shared_ptr<File>& file) {
    bodies_.add(
        std::make_shared<const BodyFile>(FileName{FileKind::log, segment_number(segment)}, file));
  };
  maintenance_ = std::make_unique<Maintenance>(jobs_, options_, state_, log_, scratch_, bodies_,
                                               recovered.checkpoints);
  if (following_) {
    mirrored_ = recovered.checkpoints.newer->header.offset;
    return;
  }

  if (!state_.stopped_cleanly) state_.assume_all_taken();
  // Until this is safe, a crash would pass for a clean stop and hide redeliveries.
  append(RecordType::start, {});
  log_.seal();
  while (workers_.finish_one()) {
  }
  if (!trouble().empty()) throw StoreError(trouble());
}

Store::~Store() = default;

[[gnu::flatten]] Store::Added Store::add(std::span<const Copy> copies, bool durable,
                                         std::size_t content_bytes, std::uint32_t body_bytes) {
  const auto start = sizeof(MessageHeader) + (durable ? copies.size() * sizeof(Target) : 0);
  const auto bytes = static_cast<std::uint32_t>(start + content_bytes);
  const Log::Room room = durable ? log_.append(bytes) : scratch_.append(bytes);
  const MessageId first_id = state_.next_id;
  // Field by field: copying a struct that was just built would wait for its stores.
  char* next = put(room.bytes, RecordType::message);
  next = put(next, bytes);
  next = put(next, std::uint32_t{0});
  next = put(next, static_cast<std::uint32_t>(copies.size()));
  next = put(next, first_id);
  next = put(next, body_bytes);
  next = put(next, static_cast<std::uint32_t>(start));
  const auto row_of = [&](const Copy& copy, MessageId id) {
    return Row{copy.list->id(), copy.rank, id, room.offset, bytes, body_bytes, copy.stamp};
  };
  for (const Copy& copy : copies) {
    if (durable) next = put(put(put(next, copy.list->id()), copy.rank), copy.stamp);
    state_.add_message(*copy.list, row_of(copy, state_.next_id));
  }
  return {row_of(copies.front(), first_id), next};
}

Log::Room Store::append(RecordType type, std::string_view payload) {
  const auto bytes = static_cast<std::uint32_t>(sizeof(RecordHeader) + payload.size());
  const Log::Room room = log_.append(bytes);
  char* start = put(room.bytes, RecordHeader{type, bytes});
  payload.copy(start, payload.size());
  return {room.offset, start};
}

void Store::log_removal(const Removal& removal, Offset message) {
  // An earlier record may grow while its batch is open, but never to name a later message.
  if (last_removal_.offset > log_.sealed() && message < last_removal_.offset) {
    auto last = load<Removal>(last_removal_.bytes);
    if (last.first_id + last.count == removal.first_id && last.list == removal.list &&
        last.segment == removal.segment && last.purged == removal.purged) {
      ++last.count;
      last.record_bytes += removal.record_bytes;
      last.body_bytes += removal.body_bytes;
      put(last_removal_.bytes, last);
      return;
    }
  }
  last_removal_ = append(RecordType::removal, bytes_of(removal));
}

std::unique_ptr<BodyStream> Store::stream(const Row& row) {
  if (row.durable() && row.offset >= log_.synced()) {
    (void)request_sync();
  } else if (!row.durable() && scratch_.blocks().find(row.offset) != nullptr) {
    scratch_.hurry(row.offset);
  } else {
    return bodies_.stream(row);
  }
  return nullptr;
}

std::uint64_t Store::bytes_in_transit() const {
  const std::uint64_t scratch = scratch_.blocks().memory_bytes();
  const std::uint64_t unsynced = log_.synced() == end() ? 0 : log_.blocks().memory_bytes();
  return unsynced + scratch - std::min(scratch, options_.scratch_bytes);
}

void Store::read_ahead(std::span<const Row> rows) {
  std::size_t bytes = 0;
  Offset fetched_to{};
  for (const Row& row : rows.first(std::min(kReadAheadRows, rows.size()))) {
    if ((bytes += row.record_bytes) > kReadAheadBytes) break;
    const Blocks& memory = row.durable() ? log_.blocks() : scratch_.blocks();
    // The kernel reads ahead by itself where records follow each other.
    const bool follows = std::exchange(fetched_to, row.offset + row.record_bytes) == row.offset;
    if (!follows && exists(row) && memory.find(row.offset) == nullptr) bodies_.fetch(row);
  }
}

void Store::add_expiry_entry(List& expiries, const Row& row) {
  State::add_row(expiries, row);
  if (row.durable()) append(RecordType::expiry, bytes_of(row));
}

void Store::purge(List& list) {
  // Those that were put back lie among the ids of those that are still taken.
  for (const Row& row : list.window()) {
    if (row.id > list.taken_through_) break;
    if (list.holds(row)) remove(list, row, Standing::waiting);
  }
  hide(list, list.taken_through_ + 1);
}

void Store::hide(List& list, MessageId first_id) {
  if (list.waiting().count == 0) return;
  const Purge purge{list.id(), first_id, state_.next_id, list.waiting_[1]};
  state_.purge(list, purge);
  list.skip_all();
  if (list.durable_) append(RecordType::purge, bytes_of(purge));
}

void Store::close(List& list) {
  for (std::size_t kind = 0; kind < list.taken_.size(); ++kind) {
    list.waiting_[kind] += std::exchange(list.taken_[kind], {});
  }
  hide(list, 0);
  state_.close(list);
  if (list.durable_) append(RecordType::close, bytes_of(list.id()));
}

/// Removes a slice of what purges have hidden. True if there is more to do at once.
bool Store::sweep() {
  std::size_t rows = 0;
  for (auto next = state_.unsettled.begin(); next != state_.unsettled.end();) {
    List& list = state_.list(*next++);
    while (!list.sweeps_.empty()) {
      if (rows >= kRowsPerSweep) return true;
      const Page page = list.next_to_sweep(kRowsPerSweep);
      rows += page.at_end ? page.rows.size() + 1 : kRowsPerSweep;
      for (const Row& row : page.rows) {
        Removal removal = removal_of(list, row);
        removal.purged = 1;
        remove(list, removal, row.offset, Standing::waiting);
      }
      list.sweeps_.front().reached = page.reached;
      if (page.deferred) return false;
      if (!page.at_end) continue;
      const Swept swept{list.id(), list.sweeps_.front().end_id};
      state_.end_sweep(list, swept.end_id);
      if (list.durable_) append(RecordType::swept, bytes_of(swept));
    }
  }
  return false;
}

void Store::add_key(KeyHash key, const Row& message) {
  Row row = message;
  row.list = key.high;
  row.rank = key.low;
  row.stamp = 0;
  state_.add_key(row);
  if (row.durable()) append(RecordType::key, bytes_of(row));
}

[[gnu::flatten]] void Store::put_timed_key(const Row& row, bool durable) {
  state_.add_key(row);
  if (durable) append(RecordType::key, bytes_of(row));
}

void Store::set_attempts(const Row& row, std::uint64_t count) {
  state_.attempts[row.id] = count;
  if (row.durable()) append(RecordType::attempts, bytes_of(Attempts{row.id, count}));
}

void Store::define(std::string_view name, std::string_view value) {
  if (value.empty() && !catalog().contains(name)) return;
  state_.define(name, value);
  Encoder out;
  out.text(name);
  out.text(value);
  append(RecordType::define, out.finish());
  catalog_end_ = end();
}

WallTime Store::commit(WallTime now) {
  if (const WallTime at = pacing_.seal_at(now); at > now) return at;
  log_.seal();
  pacing_.on_seal(state_.next_id);
  return kNever;
}

WallTime Store::end_turn(WallTime now) {
  bool more = std::exchange(state_.index.wants_turn, false);
  if (!state_.unsettled.empty()) {
    more |= !following_ && !log_.congested(2) && sweep();
    state_.drop_closed_lists();
  }
  const WallTime commit_at = commit(now);
  const WallTime maintenance_at = maintenance_->step(now, commit_offset());
  maintenance_behind_ = maintenance_->behind();
  if (options_.mirrored && !following_) {
    maintenance_behind_ =
        std::max(maintenance_behind_, bytes_after(commit_offset()) / (2 * options_.unsynced_bytes));
  }
  return more ? now : std::min(commit_at, maintenance_at);
}

void Store::close(WallTime now) {
  cancel_long_jobs();
  jobs_.retry_refused();
  maintenance_->request_last_checkpoint();
  do {
    (void)request_sync();
    commit(now);
    maintenance_->step_checkpoint(commit_offset());
  } while (workers_.finish_one());
  if (!trouble().empty()) throw StoreError(trouble());
}

std::vector<PinnedFile> Store::pin_files() {
  const Checkpoint& checkpoint = maintenance_->checkpoint();
  std::vector<PinnedFile> files;
  const auto pin = [&files](std::string name, const std::shared_ptr<File>& file) {
    files.push_back({std::move(name), file, file->size()});
  };
  for (const auto& [first, file] : bodies_.files()) {
    if (first > commit_offset()) break;
    pin(file->name().text(), file->file());
    if (first == segment_of(commit_offset())) files.back().bytes = position_of(commit_offset());
  }
  for (const auto& run : checkpoint.list_runs) pin(run->name(), run->file());
  for (const auto& run : checkpoint.key_runs) pin(run->name(), run->file());
  pin(checkpoint.name(), disk().open(checkpoint.name()));
  return files;
}

Store::Figures Store::figures() {
  return {log_.syncs(), log_.bytes_written(),
          bodies_.files().size() + state_.index.runs.size() + state_.keys.runs().size()};
}

}  // namespace waybill::store
