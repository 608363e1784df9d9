#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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

constexpr std::uint64_t segment_number(Offset offset) { return raw(offset) / kLogSegmentSpan; }
constexpr Offset log_segment(std::uint64_t number) { return Offset{number * kLogSegmentSpan}; }

inline std::string segment_name(Offset offset) {
  return FileName{FileKind::log, segment_number(offset)}.text();
}

}  // namespace waybill::store
