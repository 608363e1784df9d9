#pragma once

#include <cstdint>
#include <optional>

#include "broker/scheduler.h"
#include "store/list.h"

namespace waybill::broker {

class Stream;

/// Finds the place in a stream for a time, in two reads whatever its length.
///
/// Offsets are counted in blocks. The first message of each has an entry, ranked by its arrival,
/// that names where the block before it starts.
class TimeIndex {
 public:
  /// How far one look-up has got.
  struct Seek {
    Place after;  ///< In the index.
    std::optional<std::int64_t> offset;
    std::int64_t step = kBlockOffsets;
  };

  explicit TimeIndex(Stream& stream);

  /// `previous` is the offset of the message before it, or -1.
  void on_added(const Row& row, std::int64_t previous) {
    if (row.rank / kBlockOffsets != previous / kBlockOffsets) add(row, previous);
  }
  /// Lets go of the entries of messages that have left the front.
  void trim();
  void close();

  /// Takes one step. Once it is done, no message of that time or later lies before `seek.offset`,
  /// and few earlier ones lie after it.
  [[nodiscard]] Progress advance(Seek& seek, WallTime time) const;

 private:
  static constexpr std::int64_t kBlockOffsets = 256;

  [[nodiscard]] static std::int64_t block_start(std::int64_t offset) {
    return offset / kBlockOffsets * kBlockOffsets;
  }
  void add(const Row& row, std::int64_t previous);
  [[nodiscard]] Progress look_up(Seek& seek, WallTime time) const;

  Stream& stream_;
  store::List* entries_;  ///< Null until there is a second block.
};

}  // namespace waybill::broker
