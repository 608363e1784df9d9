#include "store/body_scanner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "store/log_reader.h"

namespace waybill::store {
namespace {

constexpr std::size_t kScanWindowBytes = 256U << 10U;

}  // namespace

BodyScanner::BodyScanner(const BodyFile& file, std::uint64_t log_id, std::optional<Offset> written,
                         Visit visit)
    : file_(file),
      log_id_(log_id),
      is_tail_(written.has_value()),
      end_(written ? position_of(*written) : file.records_bytes()),
      visit_(std::move(visit)),
      extent_{file.first(), 0} {}

Findings BodyScanner::scan(std::uint64_t from, std::uint64_t bytes_max) {
  findings_ = {.file = file_.file(), .next = from};
  if (from == 0) file_.check_table(findings_);
  while (!findings_.done && findings_.next - from < bytes_max) {
    if (findings_.next >= end_) {
      if (file_.is_segment() && !is_tail_) report_damage(file_.name().text(), "is cut short");
      findings_.done = true;
    } else if (file_.is_segment()) {
      scan_batch();
    } else {
      scan_extent(from + bytes_max);
    }
  }
  findings_.bytes_checked += findings_.next - from;
  return std::move(findings_);
}

void BodyScanner::scan_extent(std::uint64_t stop) {
  const auto extents = file_.extents();
  const auto after =
      std::ranges::upper_bound(extents, findings_.next, {}, &BodyFile::Extent::position);
  if (after == extents.begin()) report_damage(file_.name().text(), "has a bad table");
  extent_ = after[-1];
  findings_.next = sift(findings_.next, after == extents.end() ? end_ : after->position, stop);
}

void BodyScanner::scan_batch() {
  const std::uint64_t position = findings_.next;
  const auto header = read_batch_header(position);
  if (!header) {
    findings_.batches_readable = false;
    findings_.next = find_batch_after(position);
    findings_.done = sift(position, findings_.next, end_) == end_;
    return;
  }
  const std::uint64_t start = position + sizeof(BatchHeader);
  const std::uint64_t end = start + header->records_bytes;
  if (end > end_) report_damage(file_.name().text(), "is cut short");
  if (const auto flip = find_flip_in(*header, start); !flip) {
    findings_.batches_readable = false;
    sift(start, end, end);
  } else if (flip->bits != 0 || visit_) {
    walk(start, end, {start + flip->at, flip->bits});
  }
  findings_.next = end;
  findings_.done = (header->flags & BatchHeader::kEndsSegment) != 0;
}

std::optional<BatchHeader> BodyScanner::read_batch_header(std::uint64_t position) {
  auto header = read_struct<BatchHeader>(position);
  const auto flip = correct_struct(header);
  if (!flip || header.log_id != log_id_ || header.offset != offset_at(position) ||
      (header.flags & BatchHeader::kEndMark) != 0) {
    return std::nullopt;
  }
  if (flip->bits != 0) findings_.corrections.push_back({position, std::string(bytes_of(header))});
  return header;
}

std::uint64_t BodyScanner::find_batch_after(std::uint64_t position) {
  for (++position; position < end_; position += kScanWindowBytes - sizeof(BatchHeader)) {
    const auto places =
        find_headers(view(position, kScanWindowBytes), {log_id_, 0, offset_at(position)});
    if (!places.empty()) return std::min(position + places.front(), end_);
  }
  return end_;
}

std::optional<Flip> BodyScanner::find_flip_in(const BatchHeader& header, std::uint64_t start) {
  const auto confirm = [&](Flip flip) {
    const auto stored = second_if_any(header.version, header.records_second_checksum);
    if (!stored) return is_short_span(header.records_bytes);
    std::uint32_t sum = 0;
    const auto add = [&sum](std::string_view piece) { sum = second_checksum(piece, sum); };
    const std::uint64_t position = start + flip.at;
    read(start, flip.at, add);
    add(bytes_of(read_struct<char>(position, {position, flip.bits})));
    read(position + 1, header.records_bytes - flip.at - 1, add);
    return sum == *stored;
  };
  return find_flip(header.records_bytes,
                   checksum_of(start, header.records_bytes) ^ header.records_checksum, confirm);
}

void BodyScanner::walk(std::uint64_t position, std::uint64_t end, Flip flip) {
  while (position < end) {
    const auto header = read_struct<MessageHeader>(position, flip);
    const auto [type, bytes] = header.record;
    if (bytes < sizeof(RecordHeader) || bytes > end - position) {
      report_damage(file_.name().text(), "holds a malformed record");
    }
    const bool is_hit = flip.bits != 0 && flip.at - position < bytes;
    if (is_hit && is_of_message(type)) {
      note_damage(position, position + bytes);
    } else if (is_hit) {
      note_flip(flip.at, flip.bits);
    } else if (is_of_message(type) && visit_) {
      visit_({offset_at(position), bytes}, position, &header);
    }
    position += bytes;
  }
}

std::uint64_t BodyScanner::sift(std::uint64_t position, std::uint64_t end, std::uint64_t stop) {
  constexpr std::size_t kUncoveredBytes = offsetof(MessageHeader, copies);
  std::uint64_t sound_end = position;
  while (position < end) {
    const auto header = read_struct<MessageHeader>(position);
    if (header.record.bytes > end - position || !header.is_consistent(!in_scratch(file_.first()))) {
      ++position;
      continue;
    }
    const std::uint64_t start = std::exchange(position, position + header.record.bytes);
    if (checksum_of(start + kUncoveredBytes, header.record.bytes - kUncoveredBytes) !=
        header.checksum) {
      continue;
    }
    note_damage(std::exchange(sound_end, position), start);
    if (visit_) visit_({offset_at(start), header.record.bytes}, start, &header);
    if (position >= stop) return position;
  }
  note_damage(sound_end, end);
  return end;
}

void BodyScanner::note_damage(std::uint64_t position, std::uint64_t end) {
  if (position == end) return;
  findings_.damaged.push_back({offset_at(position), end - position});
  if (visit_) visit_(findings_.damaged.back(), position, nullptr);
}

void BodyScanner::note_flip(std::uint64_t position, std::uint8_t bits) {
  findings_.corrections.push_back({position, {read_struct<char>(position, {position, bits})}});
}

std::string_view BodyScanner::view(std::uint64_t position, std::size_t bytes) {
  if (position < window_position_ || position + bytes > window_position_ + window_.size()) {
    window_position_ = position;
    window_.resize(
        std::clamp<std::uint64_t>(end_ - std::min(position, end_), bytes, kScanWindowBytes));
    window_.resize(file_.file()->read(position, window_));
  }
  return std::string_view(window_).substr(position - window_position_, bytes);
}

void BodyScanner::read(std::uint64_t position, std::uint64_t bytes,
                       const std::function<void(std::string_view)>& use) {
  while (bytes > 0) {
    const auto piece = view(position, std::min<std::uint64_t>(bytes, kScanWindowBytes));
    if (piece.empty()) report_damage(file_.name().text(), "is cut short");
    use(piece);
    position += piece.size();
    bytes -= piece.size();
  }
}

std::uint32_t BodyScanner::checksum_of(std::uint64_t position, std::uint64_t bytes) {
  std::uint32_t sum = 0;
  read(position, bytes, [&sum](std::string_view piece) { sum = checksum(piece, sum); });
  return sum;
}

template <Stored T>
T BodyScanner::read_struct(std::uint64_t position, Flip flip) {
  std::array<char, sizeof(T)> bytes{};
  view(position, sizeof(T)).copy(bytes.data(), sizeof(T));
  if (flip.at - position < sizeof(T)) Flip{flip.at - position, flip.bits}.toggle(bytes);
  return load<T>(bytes.data());
}

}  // namespace waybill::store
