// What a store does only when its log is mirrored.

#include <algorithm>

#include "base/check.h"
#include "store/store.h"

namespace waybill::store {

bool Store::follow(const BatchView& batch) {
  check(following_, "only one store adds records to a log");
  if (congested() || !log_.append_batch(batch.header, batch.records)) return false;
  for_each_record(batch.records, batch.records_offset(), "the log",
                  [this](auto... record) { state_.apply(record...); });
  (void)request_sync();
  return true;
}

void Store::lead(std::uint64_t epoch, std::string_view note_name, std::string_view note) {
  check(following_ && idle(), "a store leads only once, and with all that it followed synced");
  following_ = false;
  log_.set_epoch(epoch);
  if (!state_.stopped_cleanly) state_.assume_all_taken();
  define(note_name, note);
  catalog_end_ = state_.applied_catalog_end;
  append(RecordType::start, {});
  // Until that is safe, a successor would take the last stop for clean, and hide redeliveries.
  if (state_.stopped_cleanly) deliver_from_commit_ = end();
  state_.stopped_cleanly = false;
  (void)request_sync();
}

void Store::record_stop() {
  append(RecordType::stop, bytes_of(state_.taken_marks()));
  (void)request_sync();
}

void Store::set_mirrored(Offset offset) {
  mirrored_ = std::max(mirrored_, offset);
  deliverable_before_ =
      commit_offset() < deliver_from_commit_ ? 0 : static_cast<std::int64_t>(raw(commit_offset()));
}

std::uint64_t Store::bytes_after(Offset offset) const {
  const auto flat = [this](Offset at) {
    return segment_number(at) * options_.segment_bytes +
           std::min(position_of(at), options_.segment_bytes - 1);
  };
  if (offset >= end()) return 0;
  return segment_of(offset) == segment_of(end()) ? end() - offset : flat(end()) - flat(offset);
}

std::size_t Store::read_pinned(const PinnedFile& file, std::uint64_t position,
                               std::span<char> out) {
  return reader_.read(file.file, position, out, 1, IfCold::defer);
}

}  // namespace waybill::store
