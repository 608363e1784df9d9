#include "store/mirror.h"

#include "base/check.h"

namespace waybill::store {
namespace {

/// Transient messages take ids and leave no record, yet a checkpoint remembers those ids. So a new
/// leader skips this many, and no leader gets that far ahead of its log.
constexpr std::uint64_t kSkippedIds = 1ULL << 32U;

}  // namespace

bool Mirror::follow(IncomingBatch& batch) {
  check(following_, "only one store adds records to a log");
  if (congestion_.exceeds(1)) return false;
  const BatchHeader& header = batch.header();
  char* start = log_.append_batch(header, batch.memory());
  if (start == nullptr) return false;
  const std::span records(start + sizeof header, header.records_bytes);
  followed_damage_ |= batch.flip().bits != 0;
  batch.flip().toggle(records);
  for_each_record(view_of(records), header.offset + sizeof header, "the log",
                  [this](auto... record) { state_.apply(record...); });
  batch.flip().toggle(records);
  pacing_.request_sync();
  return true;
}

void Mirror::lead(std::uint64_t epoch, std::string_view note_name, std::string_view note) {
  check(following_ && idle(), "a store leads only once, and with all that it followed synced");
  following_ = false;
  if (followed_damage_) log_.trim_cache(0);  // Only reads from a file are checked.
  log_.set_epoch(epoch);
  if (!state_.stopped_cleanly) state_.lists.assume_taken_through(state_.next_id - 1);
  journal_.define(note_name, note);
  journal_.set_catalog_end(state_.applied_catalog_end);
  journal_.append(RecordType::start, {});
  state_.next_id = state_.next_id + kSkippedIds;
  log_next_id();
  // Until that is committed, a successor would take the last stop for clean, and hide redeliveries.
  if (state_.stopped_cleanly) deliver_from_commit_ = log_.end().offset;
  state_.stopped_cleanly = false;
  pacing_.request_sync();
}

void Mirror::log_next_id() {
  if (state_.next_id < logged_next_id_ + (kSkippedIds / 2)) return;
  logged_next_id_ = state_.next_id;
  journal_.append(RecordType::next_id, bytes_of(logged_next_id_));
}

void Mirror::record_stop() {
  journal_.mark_picked();
  journal_.append(RecordType::stop, bytes_of(state_.lists.taken_marks()));
  pacing_.request_sync();
}

void Mirror::set_mirrored(Offset offset) {
  mirrored_ = std::max(mirrored_, offset);
  const Offset committed = commit_offset();
  deliverable_before_ =
      committed < deliver_from_commit_ ? 0 : static_cast<std::int64_t>(raw(committed));
}

}  // namespace waybill::store
