#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "broker/types.h"
#include "store/list.h"

namespace waybill::broker {

/// The stretches of streams that were read last. All readers share them, so that one holds no
/// memory of its own, and many at one place cost one read of the index.
class RowCache {
 public:
  struct Stretch {
    std::span<const Row> rows;  ///< Some may be gone. Valid until the next call.
    std::int64_t end = 0;       ///< The offset to go on from after them.
    bool deferred = false;
  };

  /// The next rows from an offset on. Requires that the stream has had one there or later.
  [[nodiscard]] Stretch rows_from(const store::List& log, std::int64_t offset);

 private:
  struct Slot {
    store::ListId log{};
    std::int64_t from = 0;
    std::int64_t end = 0;
    std::uint64_t used_at = 0;
    std::vector<Row> rows;
  };

  std::array<Slot, 32> slots_;
  std::uint64_t uses_ = 0;
};

}  // namespace waybill::broker
