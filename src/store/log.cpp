#include "store/log.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.h"
#include "store/correction.h"

namespace waybill::store {
namespace {

/// Small batches are written into zeros laid ahead of them, since a sync that also has to record a
/// new file size takes about twice as long.
constexpr std::size_t kSmallBatchBytes = 16UL * 1024;
constexpr std::size_t kZeroBytes = 256UL * 1024;

constexpr std::size_t kSparesMax = 5;
constexpr std::size_t kSegmentSumsMax = 1U << 16U;

Offset segment_after(Offset offset) { return segment_of(offset) + kLogSegmentSpan; }

bool ends_segment(const BatchHeader& header) {
  return (header.flags & BatchHeader::kEndsSegment) != 0;
}

void add_to_checksums(BatchHeader& header, std::string_view records) {
  header.records_checksum = checksum(records, header.records_checksum);
  header.records_second_checksum = second_checksum(records, header.records_second_checksum);
}

BatchHeader with_checksum(BatchHeader header) {
  header.checksum = own_checksum(header);
  return header;
}

}  // namespace

void Log::open(const LogEnd& end, std::shared_ptr<File> file) {
  end_ = end;
  sealed_ = checksummed_ = synced_ = end.offset;
  // A batch that never fitted may have left its start behind, in the space that a checkpoint needs.
  const std::uint64_t wanted = position_of(end.offset) + (options_.segment_bytes / 16);
  if (file->size() > wanted && jobs_.disk().free_bytes() < options_.segment_bytes) {
    file->resize(wanted);
  }
  tail_ = {file, file->size()};
}

std::vector<std::span<char>> Log::open_parts() const {
  std::vector<std::span<char>> parts;
  const auto& all = blocks_.all();
  for (auto block = std::ranges::upper_bound(all, sealed_, {}, &Blocks::Block::end);
       block != all.end(); ++block) {
    parts.push_back(block->written().subspan(std::max(sealed_, block->start) - block->start));
  }
  return parts;
}

char* Log::append_batch(BatchHeader header, std::unique_ptr<char[]>& memory) {
  if (foreign_ && ends_segment(*foreign_)) return nullptr;
  if (ends_segment(header) && !next_segment_) {
    if (!preparing_) prepare_next_segment();
    return nullptr;
  }
  header.flags = (header.flags & BatchHeader::kEndsSegment) | (foreign_ ? BatchHeader::kJoined : 0);
  const std::size_t bytes = sizeof header + header.records_bytes;
  put(memory.get(), with_checksum(header));
  char* start =
      (bytes >= Blocks::kBlockBytes ? adopt(std::move(memory), bytes) : take(bytes)).bytes;
  if (memory) std::memcpy(start, memory.get(), bytes);
  end_.epoch = header.epoch;
  foreign_ = header;
  return start;
}

std::uint64_t Log::bytes_after(Offset offset) const {
  if (offset >= end_.offset) return 0;
  const std::uint64_t ended = segment_number(end_.offset) - segment_number(offset);
  const std::uint64_t known = std::min<std::uint64_t>(ended, segment_sums_.size() - 1);
  const std::uint64_t bytes = segment_sums_.back() -
                              segment_sums_[segment_sums_.size() - 1 - known] +
                              position_of(end_.offset);
  if (known == ended) return bytes - position_of(offset);
  return bytes + ((ended - known) * options_.segment_bytes) -
         std::min(position_of(offset), options_.segment_bytes - 1);
}

std::string_view Log::sealed_bytes(Offset offset) const {
  const auto block = std::ranges::upper_bound(blocks_.all(), offset, {}, &Blocks::Block::end);
  if (block == blocks_.all().end() || block->start > offset) return {};
  return view_of(block->written()).substr(offset - block->start, checksummed_ - offset);
}

void Log::seal() {
  check(segment_of(end_.offset) == segment_of(sealed_), "a batch lies within one segment");
  Batch batch{{.log_id = end_.log_id,
               .offset = sealed_,
               .epoch = static_cast<std::uint32_t>(end_.epoch),
               .version = jobs_.format(),
               .records_bytes = static_cast<std::uint32_t>(open_bytes() - sizeof(BatchHeader))},
              open_parts()};
  syncing_bytes_ = open_bytes();
  bytes_written_ += syncing_bytes_;
  const auto position = position_of(end_.offset);
  if (foreign_ ? ends_segment(*foreign_) : position >= segment_bytes() && next_segment_) {
    batch.header.flags = BatchHeader::kEndsSegment;
    batch.next_segment = std::exchange(next_segment_, nullptr);
    segment_sums_.push_back(segment_sums_.back() + position);
    if (segment_sums_.size() > kSegmentSumsMax) segment_sums_.pop_front();
    end_.offset = segment_after(end_.offset);
    on_segment(end_.offset, batch.next_segment);
  }
  // After a batch that fills a segment by itself, the next may well do so too.
  const bool needs_segment =
      position_of(end_.offset) >= segment_bytes() / 2 || syncing_bytes_ >= segment_bytes();
  if (needs_segment && !next_segment_ && !preparing_) prepare_next_segment();
  batch.next = sealed_ = end_.offset;
  batch.has_checksums = options_.mirrored;
  if (!std::exchange(foreign_, std::nullopt) && batch.has_checksums) checksum_for_mirrors(batch);
  jobs_.run(
      JobKind::log, [this, batch = std::move(batch)] { write(batch); },
      [this] {
        synced_ = checksummed_ = sealed_;
        syncing_bytes_ = 0;
        ++syncs_;
      });
}

void Log::checksum_for_mirrors(const Batch& batch) {
  // A small batch is done sooner than another thread could be woken.
  constexpr std::size_t kOwnThreadBytesMax = 1U << 20U;
  if (batch.header.records_bytes > kOwnThreadBytesMax) {
    return jobs_.run(
        JobKind::log, [batch] { fill_in_checksums(batch); }, [this] { checksummed_ = sealed_; });
  }
  fill_in_checksums(batch);
  checksummed_ = sealed_;
}

void Log::fill_in_checksums(const Batch& batch) {
  BatchHeader header = batch.header;
  for (const auto& part : batch.parts) {
    const auto records = part.subspan(&part == &batch.parts.front() ? sizeof header : 0);
    seal_messages(records);
    add_to_checksums(header, view_of(records));
  }
  put(batch.parts.front().data(), with_checksum(header));
}

std::uint64_t Log::write_whole(const Batch& batch) {
  if (!batch.has_checksums) fill_in_checksums(batch);
  const BatchHeader& header = batch.header;
  std::vector<std::string_view> parts;
  for (const auto part : batch.parts) parts.push_back(view_of(part));

  auto end = position_of(header.offset) + sizeof header + header.records_bytes;
  if (end + sizeof header > tail_.size && header.records_bytes < kSmallBatchBytes) {
    static std::array<char, kZeroBytes> zeros{};
    parts.emplace_back(zeros.data(), std::min(zeros.size(), options_.segment_bytes / 4));
    end += parts.back().size();
  }
  tail_.file->write(position_of(header.offset), parts);
  return end;
}

/// Each piece is written while it is in the CPU's cache, and the device works while the next is
/// checksummed. So the header comes last.
std::uint64_t Log::write_in_pieces(const Batch& batch) {
  BatchHeader header = batch.header;
  const std::uint64_t start = position_of(header.offset);
  std::uint64_t end = start + sizeof header;
  std::uint64_t started = start;
  for (const auto& part : batch.parts) {
    const auto records = part.subspan(&part == &batch.parts.front() ? sizeof header : 0);
    if (!batch.has_checksums) seal_messages(records);
    for (std::size_t at = 0; at < records.size(); at += piece_bytes()) {
      const std::string_view piece = view_of(records).substr(at, piece_bytes());
      if (!batch.has_checksums) add_to_checksums(header, piece);
      tail_.file->write(end, piece);
      end += piece.size();
      if (const std::uint64_t whole = end - (end % piece_bytes()); whole > started) {
        tail_.file->start_write_back(started, whole - started);
        started = whole;
      }
    }
  }
  if (!batch.has_checksums) put(batch.parts.front().data(), with_checksum(header));
  tail_.file->write(start, view_of(batch.parts.front().first(sizeof header)));
  return end;
}

void Log::write(const Batch& batch) {
  const BatchHeader& header = batch.header;
  const std::uint64_t end =
      header.records_bytes < 2 * piece_bytes() ? write_whole(batch) : write_in_pieces(batch);
  tail_.file->sync();
  tail_.size = std::max(tail_.size, end);
  if (batch.next_segment) tail_ = {batch.next_segment, batch.next_segment->size()};

  try {
    tail_.file->write(position_of(batch.next),
                      bytes_of(end_mark(header.log_id, batch.next, header.version)));
  } catch (const DiskRefusal&) {
    // The batch is safe without its mark, and the next batch will meet the refusal itself.
  }
}

void Log::prepare_next_segment() {
  preparing_ = true;
  const auto spare = std::make_shared<Spare>();
  if (!spares_.empty()) {
    *spare = std::move(spares_.back());
    spares_.pop_back();
  }
  jobs_.run(
      JobKind::prepare,
      [&disk = jobs_.disk(), spare, name = segment_name(segment_after(end_.offset))] {
        if (spare->file) {
          disk.rename(segment_name(spare->segment), name);
        } else {
          spare->file = disk.create(name);
        }
        disk.sync();
      },
      [this, spare] {
        next_segment_ = std::move(spare->file);
        preparing_ = false;
      });
}

void Log::trim_cache(std::uint64_t bytes) {
  if (blocks_.memory_bytes() <= bytes) return;
  blocks_.drop_if([&](const Blocks::Block& block) {
    return block.end() <= synced_ && blocks_.memory_bytes() > bytes;
  });
}

bool Log::offer_spare(Offset segment, const std::shared_ptr<File>& file) {
  if (short_of_space_ || spares_.size() == kSparesMax) return false;
  if (file->size() > 2 * options_.segment_bytes) return false;
  spares_.push_back({segment, file});
  return true;
}

void Log::set_short_of_space(bool is_short) {
  if (std::exchange(short_of_space_, is_short) == is_short || !is_short) return;
  drop_spares();
  if (!next_segment_ && !preparing_) prepare_next_segment();
}

void Log::drop_spares() {
  for (Spare& spare : std::exchange(spares_, {})) {
    jobs_.remove(segment_name(spare.segment), std::move(spare.file));
  }
  blocks_.drop_spares();
}

}  // namespace waybill::store
