#pragma once

#include "store/options.h"

namespace waybill::sim {

/// Sizes at which a few hundred small messages reach every path of the store.
inline constexpr store::Options kTinyOptions{.log_id = 0x5eed5eed5eed5eed,
                                             .segment_bytes = 4096,
                                             .checkpoint_bytes = 8192,
                                             .unsynced_bytes = 16384,
                                             .body_apart_bytes = 200,
                                             .cached_log_bytes = 0,
                                             .scratch_bytes = 0,
                                             .list_memtable_rows = 16,
                                             .key_memtable_rows = 16,
                                             .attempts_max = 6};

}  // namespace waybill::sim
