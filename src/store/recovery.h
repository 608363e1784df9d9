#pragma once

#include <cstdint>

#include "store/bodies.h"
#include "store/checkpoint.h"
#include "store/jobs.h"
#include "store/log.h"
#include "store/state.h"

namespace waybill::store {

struct Recovered {
  Checkpoints checkpoints;
  LogEnd end;
};

/// Leaves out the files that are not the store's.
[[nodiscard]] std::vector<FileName> list_files(Disk& disk);

/// For a run that a checkpoint names: it is damage if it is not among `names`.
[[nodiscard]] std::shared_ptr<const Run> open_named_run(Disk& disk,
                                                        const std::vector<FileName>& names,
                                                        std::uint64_t number);

/// False for a directory in which `recover` would start a new store.
[[nodiscard]] bool holds_store(Disk& disk);

/// Fills `state` and `bodies` from a checkpoint and the log after it, or starts a new store with
/// `log_id` in an empty directory. Nothing on disk changes unless all of that worked.
[[nodiscard]] Recovered recover(Jobs& jobs, std::uint64_t log_id, State& state, Bodies& bodies);

}  // namespace waybill::store
