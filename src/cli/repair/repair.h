#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "store/disk.h"
#include "store/options.h"
#include "store/types.h"

namespace waybill::repair {

/// Where messages go whose queue or exchange is no longer defined.
inline constexpr std::string_view kOrphanVhost = "waybill-repair";

struct Report {
  std::set<std::string> damage;     ///< Each names a file.
  std::vector<std::string> losses;  ///< What cannot be salvaged.
  std::uint64_t messages = 0;       ///< That are whole, counted once for each queue.
  std::uint64_t orphans = 0;        ///< Of those.
};

/// Reads all of a data directory, whatever its state, and changes nothing. Throws StoreError for a
/// newer format.
[[nodiscard]] Report examine(store::Disk& from, WallTime now);

/// The same, and makes a store of all that is whole in `into`, which must be empty.
[[nodiscard]] Report salvage(store::Disk& from, store::Disk& into, const store::Options& options,
                             WallTime now);

}  // namespace waybill::repair
