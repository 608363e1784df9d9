#include "store/log_feed.h"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::store {

LogFeed::LogFeed(const Log& log, const Bodies& bodies, Mender& mender, Offset from)
    : log_(log),
      bodies_(bodies),
      check_(mender),
      unpinned_(segment_of(from)),
      at_(from),
      batch_start_(from),
      batch_end_(from) {
  pin_segments();
}

void LogFeed::pin_segments() {
  for (; complete_ && unpinned_ <= log_.sealed(); unpinned_ = unpinned_ + kLogSegmentSpan) {
    const auto file = bodies_.share(unpinned_);
    complete_ = file != nullptr && file->is_segment();
    if (complete_) segments_[unpinned_] = file;
  }
}

std::uint64_t LogFeed::retired_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [first, segment] : segments_) bytes += segment->file()->retired_bytes();
  return bytes;
}

std::optional<Findings> LogFeed::check_ahead() {
  pin_segments();
  if (auto findings = check_.take_result()) {
    if (findings->failure.empty()) checked_end_ = segment_of(at_) + findings->next;
    return findings;
  }
  if (!check_.busy() && at_ >= checked_end_ && at_ < log_.synced() &&
      log_.sealed_bytes(at_).empty()) {
    check_.start(check_of(segments_.at(segment_of(at_)), log_.end().log_id, log_.synced()),
                 position_of(at_ == batch_end_ ? at_ : batch_start_));
  }
  return std::nullopt;
}

std::size_t LogFeed::read(Buffer& out, std::size_t limit) {
  if (at_ >= log_.checksummed()) return 0;
  if (const auto in_memory = log_.sealed_bytes(at_); !in_memory.empty()) {
    const auto bytes = pass(in_memory.substr(0, limit));
    out.append(in_memory.substr(0, bytes));
    return bytes;
  }
  if (at_ >= checked_end_) return 0;
  limit = std::min<std::uint64_t>(limit, checked_end_ - at_);
  const std::span room(out.reserve(limit), limit);
  const auto needed = at_ == batch_end_ ? sizeof(BatchHeader) : 1;
  const auto got = bodies_.reader().read(segments_.at(segment_of(at_))->file(), position_of(at_),
                                         room, needed, IfCold::defer);
  const auto bytes = pass({room.data(), got});
  out.commit(bytes);
  return bytes;
}

std::size_t LogFeed::pass(std::string_view bytes) {
  std::size_t passed = 0;
  while (passed < bytes.size()) {
    if (at_ == batch_end_) {
      if (bytes.size() - passed < sizeof(BatchHeader)) break;
      const auto header = load<BatchHeader>(&bytes[passed]);
      if (header.offset != at_ || header.checksum != own_checksum(header)) {
        report_damage(segment_name(at_),
                      fmt::format("has a bad batch at byte {}", position_of(at_)));
      }
      batch_start_ = at_;
      batch_end_ = at_ + sizeof header + header.records_bytes;
      ends_segment_ = (header.flags & BatchHeader::kEndsSegment) != 0;
    }
    const auto step = std::min<std::uint64_t>(bytes.size() - passed, batch_end_ - at_);
    passed += step;
    at_ = at_ + step;
    if (at_ == batch_end_ && ends_segment_) {
      segments_.erase(segment_of(at_));
      at_ = batch_end_ = segment_of(at_) + kLogSegmentSpan;
      break;
    }
  }
  return passed;
}

}  // namespace waybill::store
