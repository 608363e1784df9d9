#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "store/blocks.h"
#include "store/jobs.h"
#include "store/options.h"
#include "store/records.h"

namespace waybill::store {

/// Where a log ends, and what its batches are marked with.
struct LogEnd {
  std::uint64_t log_id = 0;
  std::uint64_t epoch = 0;
  Offset offset{};
};

/// Appends records and commits them in groups: one batch fills while the one before it is synced.
/// A batch is sealed only between turns, so all that one turn writes is atomic.
class Log {
 public:
  struct Room {
    Offset offset{};
    char* bytes = nullptr;
  };

  Log(Jobs& jobs, const Options& options) : jobs_(jobs), options_(options) {}

  /// Goes on from `end`, which lies in `file` and up to which all is synced.
  void open(const LogEnd& end, std::shared_ptr<File> file);

  /// The caller fills the room before the turn ends.
  [[nodiscard]] Room append(std::size_t bytes) {
    if (end_.offset == sealed_) [[unlikely]] {
      (void)take(sizeof(BatchHeader));
    }
    return take(bytes);
  }

  /// The same in the caller's memory. Requires that the batch has a record already.
  [[nodiscard]] Room adopt(std::unique_ptr<char[]> memory, std::size_t bytes) {
    blocks_.adopt(end_.offset, std::move(memory), bytes);
    return take(bytes);
  }

  /// Takes a whole batch of another log that is the same up to here. Those that come between two
  /// seals share a sync. `memory` has room for the header and then the records, and may be taken
  /// over. Returns where the batch now is, or null if it has to wait for a later turn.
  [[nodiscard]] char* append_batch(BatchHeader header, std::unique_ptr<char[]>& memory);

  void set_epoch(std::uint64_t epoch) { end_.epoch = epoch; }

  /// What one block holds of the bytes from `offset` up to `checksummed`.
  [[nodiscard]] std::string_view sealed_bytes(Offset offset) const;

  /// Hands the open batch to the disk. Requires `can_seal`.
  void seal();
  [[nodiscard]] bool can_seal() const { return open_bytes() > 0 && synced_ == sealed_; }

  [[nodiscard]] const LogEnd& end() const { return end_; }
  [[nodiscard]] Offset sealed() const { return sealed_; }
  /// In a mirrored log: how far others may read, which they do while it is being written.
  [[nodiscard]] Offset checksummed() const { return checksummed_; }
  [[nodiscard]] Offset synced() const { return synced_; }
  [[nodiscard]] std::uint64_t open_bytes() const { return end_.offset - sealed_; }
  [[nodiscard]] std::uint64_t unsynced_bytes() const { return syncing_bytes_ + open_bytes(); }
  [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }
  [[nodiscard]] std::uint64_t syncs() const { return syncs_; }
  [[nodiscard]] bool congested(std::uint64_t factor) const {
    return open_bytes() > factor * options_.unsynced_bytes ||
           position_of(end_.offset) > kLogSegmentSpan / 4;
  }

  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  [[nodiscard]] Blocks& blocks() { return blocks_; }

  /// Frees the oldest synced blocks until at most `bytes` are left.
  void trim_cache(std::uint64_t bytes);

  /// Takes a segment that nothing needs, to be overwritten, which syncs faster than appending.
  [[nodiscard]] bool offer_spare(Offset segment, const std::shared_ptr<File>& file);
  void drop_spares();
  /// While space is short no spares are kept, and segments end early, as only then can they go.
  void set_short_of_space(bool is_short);

  /// Told of each segment before anything is written to it.
  std::function<void(Offset, const std::shared_ptr<File>&)> on_segment;

  /// How much log follows `offset`. A segment from before the log was opened counts with the usual
  /// size.
  [[nodiscard]] std::uint64_t bytes_after(Offset offset) const;

 private:
  /// Used only on the log's worker.
  struct Tail {
    std::shared_ptr<File> file;
    std::uint64_t size = 0;
  };

  struct Batch {
    BatchHeader header;
    std::vector<std::span<char>> parts;  ///< The first starts with room for the header.
    std::shared_ptr<File> next_segment;  ///< Set if the batch ends its segment.
    Offset next{};
    bool has_checksums = false;
  };

  struct Spare {
    Offset segment{};
    std::shared_ptr<File> file;
  };

  Room take(std::size_t bytes) {
    if (!blocks_.continues(end_.offset, bytes)) blocks_.open(end_.offset, bytes);
    const Room room{end_.offset, blocks_.extend(bytes)};
    blocks_.prefetch(bytes);  // The worker was the last to read them, perhaps on another core.
    end_.offset = end_.offset + bytes;
    return room;
  }

  [[nodiscard]] std::vector<std::span<char>> open_parts() const;
  void checksum_for_mirrors(const Batch& batch);
  static void fill_in_checksums(const Batch& batch);
  /// These return where in the file they ended.
  std::uint64_t write_whole(const Batch& batch);
  std::uint64_t write_in_pieces(const Batch& batch);
  [[nodiscard]] std::uint64_t piece_bytes() const { return options_.segment_bytes / 32; }
  void write(const Batch& batch);
  [[nodiscard]] std::uint64_t segment_bytes() const {
    return options_.segment_bytes / (short_of_space_ ? 4 : 1);
  }
  void prepare_next_segment();

  Jobs& jobs_;
  const Options& options_;
  Blocks blocks_;
  LogEnd end_;
  Offset sealed_{};
  Offset checksummed_{};
  Offset synced_{};
  std::uint64_t bytes_written_ = 0;
  std::uint64_t syncing_bytes_ = 0;
  std::uint64_t syncs_ = 0;
  std::deque<std::uint64_t> segment_sums_{0};  ///< Running totals of the last segments' sizes.
  Tail tail_;
  std::shared_ptr<File> next_segment_;
  bool preparing_ = false;
  bool short_of_space_ = false;
  std::optional<BatchHeader> foreign_;  ///< The last that `append_batch` took since the seal.
  std::vector<Spare> spares_;
};

}  // namespace waybill::store
