#include "store/store.h"

#include <algorithm>
#include <utility>

#include "store/maintenance.h"
#include "store/recovery.h"

namespace waybill::store {
namespace {

/// Field by field: copying a struct that was just built would wait for its stores.
[[gnu::always_inline]] inline char* put_header(char* to, const MessageHeader& header) {
  to = put(put(to, header.record.type), header.record.bytes);
  to = put(put(put(to, header.checksum), header.copies), header.first_id);
  return put(put(to, header.body_bytes), header.content_start);
}

/// Writes the header and the targets of a `message` or a `head`, and lists its copies.
[[gnu::always_inline]] inline Store::Added list_copies(State& state, std::span<const Copy> copies,
                                                       const Log::Room& room,
                                                       const MessageHeader& header, Offset body) {
  const auto row_of = [&](const Copy& copy, MessageId id) {
    return Row{copy.list->id(),     copy.rank,         id,         room.offset,
               header.record.bytes, header.body_bytes, copy.stamp, body};
  };
  char* next = put_header(room.bytes, header);
  for (const Copy& copy : copies) {
    if (!in_scratch(room.offset))
      next = put(put(put(next, copy.list->id()), copy.rank), copy.stamp);
    const Row row = row_of(copy, state.next_id);
    state.add_message(*copy.list, row);
    if (row.has_body_apart()) state.retain_body(row);
  }
  return {row_of(copies.front(), header.first_id), next};
}

std::uint32_t targets_end(std::span<const Copy> copies, bool durable) {
  return static_cast<std::uint32_t>(sizeof(MessageHeader) +
                                    (durable ? copies.size() * sizeof(Target) : 0));
}

}  // namespace

Store::Store(Disk& disk, Workers& workers, const Options& options)
    : options_(options),
      workers_(workers),
      meter_(options.slice_percent),
      jobs_(disk, workers),
      reader_(workers),
      state_(reader_, meter_),
      bodies_(reader_, meter_),
      log_(jobs_, options_),
      pacing_(log_, workers, options_),
      scratch_(jobs_, state_, bodies_),
      journal_(state_, log_),
      congestion_(options_, log_, scratch_),
      space_(jobs_, options_, log_, congestion_),
      mender_(workers, log_, bodies_, options_.mirrored),
      scrubber_(disk, mender_, state_, log_, bodies_, options_.scrub_bytes_per_second),
      contents_(mender_, state_.live, log_, pacing_, scratch_, bodies_),
      keys_(state_, journal_),
      sweeper_(state_, journal_),
      mirror_(options_, jobs_, state_, log_, journal_, pacing_, bodies_, mender_, congestion_) {
  if (options.format) jobs_.set_format(*options.format);
  const Recovered recovered = recover(jobs_, options.log_id, state_, bodies_);
  disk.remove_orphans();
  // Batches that were to share a sync may have outlived a torn one before them.
  if (mirror_.following()) cut_log(disk, recovered.end);
  log_.open(recovered.end, bodies_.find(recovered.end.offset)->file());
  log_.on_segment = [this](Offset segment, const std::shared_ptr<File>& file) {
    bodies_.add(
        std::make_shared<const BodyFile>(FileName{FileKind::log, segment_number(segment)}, file));
  };
  maintenance_ = std::make_unique<Maintenance>(jobs_, options_, state_, log_, scratch_, bodies_,
                                               space_, recovered.checkpoints);
  if (mirror_.following()) {
    mirror_.mirrored_ = recovered.checkpoints.newer->header.offset;
    return;
  }

  if (!state_.stopped_cleanly) state_.lists.assume_taken_through(state_.next_id - 1);
  // Until this is safe, a crash would pass for a clean stop and hide redeliveries.
  journal_.append(RecordType::start, {});
  log_.seal();
  while (workers_.finish_one()) {
  }
  if (!jobs_.trouble().empty()) throw StoreError(jobs_.trouble());
}

Store::~Store() = default;

[[gnu::flatten]] Store::Added Store::add(std::span<const Copy> copies, bool durable,
                                         std::size_t head_bytes, const Body& body) {
  congestion_.load_ += copies.size() * sizeof(Row);
  meter_.add(copies.size() * cost::kRow);
  if (body.size >= options_.body_apart_bytes || body.stored != Offset{}) {
    return add_apart(copies, durable, head_bytes, body);
  }
  const std::uint32_t start = targets_end(copies, durable);
  const auto bytes = static_cast<std::uint32_t>(start + head_bytes + body.size);
  meter_.add(cost::bytes(bytes));
  const MessageHeader header{{RecordType::message, bytes},
                             0,
                             static_cast<std::uint32_t>(copies.size()),
                             state_.next_id,
                             body.size,
                             start};
  Added added = list_copies(state_, copies, append(durable, bytes), header, {});
  body.bytes.copy(added.head + head_bytes, body.size);
  return added;
}

Store::Added Store::add_apart(std::span<const Copy> copies, bool durable, std::size_t head_bytes,
                              const Body& body) {
  const auto start = static_cast<std::uint32_t>(targets_end(copies, durable) + sizeof(Offset));
  const auto bytes = static_cast<std::uint32_t>(start + head_bytes);
  meter_.add(cost::bytes(bytes) + (copies.size() * cost::kRow));
  // The head comes first, as readers want it first.
  const Log::Room room = append(durable, bytes);
  const Offset body_at =
      body.is_shared(durable) ? body.stored : add_body(body, durable, copies.size());
  const MessageHeader header{{RecordType::head, bytes},
                             0,
                             static_cast<std::uint32_t>(copies.size()),
                             state_.next_id,
                             body.size,
                             start};
  Added added = list_copies(state_, copies, room, header, body_at);
  added.head = put(added.head, body_at);
  return added;
}

Offset Store::add_body(const Body& body, bool durable, std::size_t copies) {
  const auto bytes = static_cast<std::uint32_t>(sizeof(BodyHeader) + body.size);
  // A smaller one would leave most of a block unused.
  const bool adopts = body.buffer != nullptr && bytes >= Blocks::kBlockBytes;
  Log::Room room;
  if (auto memory = adopts ? body.buffer->take_record() : nullptr) {
    congestion_.load_ += bytes;
    room =
        durable ? log_.adopt(std::move(memory), bytes) : scratch_.adopt(std::move(memory), bytes);
  } else {
    check(body.bytes.size() == body.size, "a body that cannot be shared is at hand");
    room = append(durable, bytes);
    body.bytes.copy(room.bytes + sizeof(BodyHeader), body.size);
    meter_.add(cost::bytes(bytes));
  }
  put(room.bytes, BodyHeader{{{RecordType::body, bytes},
                              0,
                              static_cast<std::uint32_t>(copies),
                              state_.next_id,
                              body.size,
                              sizeof(BodyHeader)},
                             room.offset});
  return room.offset;
}

[[gnu::flatten]] void Store::add_entry(List& entries, const Row& row) {
  State::add_row(entries, row);
  congestion_.load_ += sizeof(Row);
  meter_.add(cost::kRow);
  if (row.durable()) journal_.append(RecordType::entry, trimmed_bytes_of(row));
}

WallTime Store::commit(WallTime now) {
  if (mirror_.mirrored_ < log_.sealed()) pacing_.note_busy_mirrors(now);
  if (const WallTime at = pacing_.seal_at(now); at > now) return at;
  pacing_.on_seal();
  log_.seal();
  return kNever;
}

WallTime Store::end_turn(WallTime now) {
  bool more = std::exchange(state_.index.wants_turn, false);
  more |= !mirror_.following() && !log_.congested(2) && maintenance_->admits_sweeps() &&
          sweeper_.sweep();
  state_.lists.drop_finished();
  const bool leads_mirrors = options_.mirrored && !mirror_.following();
  if (leads_mirrors) mirror_.log_next_id();
  const WallTime commit_at = commit(now);
  if (mender_.step(now)) maintenance_->request_checkpoint();
  const WallTime maintenance_at = std::min(maintenance_->step(now, commit_offset()),
                                           scrubber_.step(now, maintenance_->checkpoint()));
  std::uint64_t behind = maintenance_->behind();
  if (leads_mirrors) {
    behind = std::max(behind, mirror_.bytes_after(commit_offset()) / (2 * options_.unsynced_bytes));
  }
  congestion_.maintenance_behind_ = behind;
  return more ? now : std::min(commit_at, maintenance_at);
}

void Store::close(WallTime now) {
  cancel_long_jobs();
  jobs_.retry_refused();
  journal_.mark_picked();
  maintenance_->request_last_checkpoint();
  do {
    (void)request_sync();
    commit(now);
    while (maintenance_->step_checkpoint(commit_offset())) {
    }
  } while (workers_.finish_one());
  disk().remove_orphans();
  if (!jobs_.trouble().empty()) throw StoreError(jobs_.trouble());
}

std::vector<PinnedFile> Store::pin_files() {
  meter_.add(figures().files * cost::kLookUp);
  return store::pin_files(disk(), bodies_, maintenance_->checkpoint(), commit_offset());
}

Store::Figures Store::figures() {
  return {log_.syncs(), log_.bytes_written(),
          bodies_.files().size() + state_.index.runs.size() + state_.keys.runs().size(),
          maintenance_->stored_bytes()};
}

}  // namespace waybill::store
