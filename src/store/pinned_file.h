#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/bodies.h"
#include "store/checkpoint.h"
#include "store/findings.h"

namespace waybill::store {

/// A file of a copy of the store. It does not change while this is held, but for being mended. Any
/// thread may use it.
struct PinnedFile : FileCheck {
  std::shared_ptr<File> file;
  std::uint64_t bytes = 0;

  /// The last of those bytes, if they are not the file's. The log's copy ends in an end mark, or
  /// damage to its last batch would pass for a write that the power had cut.
  std::string trailer;

  Offset replayed_from{};  ///< Where a start on the copy begins to read the log.

  /// Returns how many bytes it has read, which is fewer than asked only at the end.
  std::size_t read(std::uint64_t position, std::span<char> out) const;
};

/// The files of a data directory that holds the log up to `end`. `checkpoint` is no later.
[[nodiscard]] std::vector<PinnedFile> pin_files(Disk& disk, const Bodies& bodies,
                                                const Checkpoint& checkpoint, Offset end);

}  // namespace waybill::store
