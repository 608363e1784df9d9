#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/disk.h"
#include "store/types.h"

namespace waybill::store {

/// Consecutive offsets within one segment. They name the same bytes on every node of a cluster,
/// whichever file holds them there.
struct Stretch {
  Offset offset{};
  std::uint64_t bytes = 0;

  [[nodiscard]] constexpr Offset end() const { return offset + bytes; }
  [[nodiscard]] constexpr Stretch from(Offset start) const { return {start, end() - start}; }
  friend constexpr auto operator<=>(const Stretch&, const Stretch&) = default;
};

/// What one step of checking a file has found.
struct Findings {
  /// Bytes that the file should have, and does not.
  struct Correction {
    std::uint64_t position = 0;
    std::string bytes;
  };

  /// About how much one step reads. A batch or a table is never split.
  static constexpr std::uint64_t kStepBytes = 4U << 20U;

  std::shared_ptr<File> file;
  std::uint64_t bytes_checked = 0;
  std::uint64_t next = 0;  ///< Where the next step starts.
  bool done = false;

  std::vector<Correction> corrections;
  std::vector<Stretch> damaged;  ///< Only another node can mend these. In order.
  bool batches_readable = true;  ///< No batch has more than one wrong byte.

  std::string failure;       ///< Damage that neither a correction nor another node's bytes mend.
  bool replaceable = false;  ///< The next checkpoints make up for that failure.

  /// Adds corrections wherever the file differs from `right`.
  void compare(std::uint64_t position, std::string_view right);

  /// Writes and syncs the corrections, and lets go of the file.
  void correct_file();
};

/// Since the store was opened.
struct DamageFigures {
  std::uint64_t bytes_checked = 0;
  std::uint64_t found = 0;
  std::uint64_t mended = 0;
};

/// How to check one file. It keeps the file alive.
struct FileCheck {
  std::string name;

  /// Does one step, from 0 or an earlier step's `next`, and changes nothing. Any thread may call
  /// it. Throws Damage for what it cannot even describe.
  std::function<Findings(std::uint64_t from)> step;
};

}  // namespace waybill::store
