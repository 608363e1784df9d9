#include "store/mirror.h"

#include "base/check.h"

namespace waybill::store {

bool Mirror::follow(const BatchView& batch) {
  check(following_, "only one store adds records to a log");
  if (congestion_.exceeds(1) || !log_.append_batch(batch.header, batch.records)) return false;
  for_each_record(batch.records, batch.records_offset(), "the log",
                  [this](auto... record) { state_.apply(record...); });
  pacing_.request_sync();
  return true;
}

void Mirror::lead(std::uint64_t epoch, std::string_view note_name, std::string_view note) {
  check(following_ && idle(), "a store leads only once, and with all that it followed synced");
  following_ = false;
  log_.set_epoch(epoch);
  if (!state_.stopped_cleanly) state_.lists.assume_taken_through(state_.next_id - 1);
  journal_.define(note_name, note);
  journal_.set_catalog_end(state_.applied_catalog_end);
  journal_.append(RecordType::start, {});
  // Until that is committed, a successor would take the last stop for clean, and hide redeliveries.
  if (state_.stopped_cleanly) deliver_from_commit_ = log_.end().offset;
  state_.stopped_cleanly = false;
  pacing_.request_sync();
}

void Mirror::record_stop() {
  journal_.append(RecordType::stop, bytes_of(state_.lists.taken_marks()));
  pacing_.request_sync();
}

void Mirror::set_mirrored(Offset offset) {
  mirrored_ = std::max(mirrored_, offset);
  const Offset committed = commit_offset();
  deliverable_before_ =
      committed < deliver_from_commit_ ? 0 : static_cast<std::int64_t>(raw(committed));
}

std::uint64_t Mirror::bytes_after(Offset offset) const {
  const auto flat = [this](Offset at) {
    return (segment_number(at) * options_.segment_bytes) +
           std::min(position_of(at), options_.segment_bytes - 1);
  };
  const Offset end = log_.end().offset;
  if (offset >= end) return 0;
  return segment_of(offset) == segment_of(end) ? end - offset : flat(end) - flat(offset);
}

std::size_t Mirror::read_pinned(const PinnedFile& file, std::uint64_t position,
                                std::span<char> out) {
  return state_.index.reader.read(file.file, position, out, 1, IfCold::defer);
}

}  // namespace waybill::store
