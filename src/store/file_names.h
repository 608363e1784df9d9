#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/types.h"

namespace waybill::store {

enum class FileKind : std::uint8_t { checkpoint, log, pack, run, scratch, partial };

/// A file of the data directory: its kind, and two numbers, the second only for a range.
struct FileName {
  FileKind kind{};
  std::uint64_t first = 0;
  std::uint64_t last = 0;

  bool operator==(const FileName&) const = default;

  [[nodiscard]] std::string text() const;

  /// Empty for a file that is not the store's, which is left alone.
  [[nodiscard]] static std::optional<FileName> parse(std::string_view text);
};

/// At most two, the newer first. A third is one whose removal was cut short, and the log that it
/// needs may be gone.
[[nodiscard]] std::vector<std::uint64_t> newest_checkpoints(const std::vector<FileName>& names);

/// The segments and packs, in order. Where a compaction was cut short, its pack is whole and stands
/// for the files that it covers.
[[nodiscard]] std::vector<FileName> choose_body_files(std::vector<FileName> names);

constexpr std::uint64_t segment_number(Offset offset) { return raw(offset) / kLogSegmentSpan; }
constexpr Offset log_segment(std::uint64_t number) { return Offset{number * kLogSegmentSpan}; }

inline std::string segment_name(Offset offset) {
  return FileName{FileKind::log, segment_number(offset)}.text();
}

}  // namespace waybill::store
