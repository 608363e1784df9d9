#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "base/buffer.h"
#include "store/bodies.h"
#include "store/check_ahead.h"
#include "store/log.h"
#include "store/reader.h"

namespace waybill::store {

/// Reads the sealed batches of a mirrored log as one stream of bytes, for another store to
/// `follow`. It keeps the segments that it has yet to read, whatever is compacted meanwhile. What
/// has left memory is checked, and if need be mended, before it is read.
class LogFeed {
 public:
  /// `from` is the start of a batch, or the end of the log.
  LogFeed(const Log& log, const Bodies& bodies, Mender& mender, Offset from);

  /// False if some of the log after `from` had already been compacted.
  [[nodiscard]] bool complete() const { return complete_; }

  /// Takes hold of new segments. Call it in every turn.
  void pin_segments();

  /// Call it before each `read`. Returns what a check that has just ended has found and could not
  /// mend, in the batches that come next.
  [[nodiscard]] std::optional<Findings> check_ahead();

  /// Appends at most `limit` bytes, which must be room for a header, and returns how many: none at
  /// the end, or while they are being checked or fetched from the disk.
  std::size_t read(Buffer& out, std::size_t limit);

  [[nodiscard]] std::size_t segments_left() const { return segments_.size(); }
  /// The size of those that the store has retired.
  [[nodiscard]] std::uint64_t retired_bytes() const;

 private:
  /// Moves over the leading part of `bytes` that belongs to the log, and returns its length.
  std::size_t pass(std::string_view bytes);

  const Log& log_;
  const Bodies& bodies_;
  CheckAhead check_;
  std::map<Offset, std::shared_ptr<const BodyFile>> segments_;
  Offset unpinned_;
  Offset at_;
  Offset batch_start_;
  Offset batch_end_;
  Offset checked_end_{};
  bool ends_segment_ = false;
  bool complete_ = true;
};

}  // namespace waybill::store
