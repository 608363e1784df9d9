#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "store/store.h"

namespace waybill::cluster {

using store::Offset;

struct EpochStart {
  std::uint64_t epoch = 0;
  Offset offset{};

  bool operator==(const EpochStart&) const = default;
};

/// Where each leader's part of a log starts, oldest first. It is kept in the store's catalog, so it
/// is shipped, copied and cut back with the log that it describes.
using History = std::vector<EpochStart>;

[[nodiscard]] History history_of(const store::Store& store);

/// Makes `store` lead, and records that in the epoch's first batch.
void begin_epoch(store::Store& store, std::uint64_t epoch);

/// Up to where two logs are the same. Empty if they are too far apart to tell.
[[nodiscard]] std::optional<Offset> agreement(const History& one, Offset one_end,
                                              const History& other, Offset other_end);

}  // namespace waybill::cluster
