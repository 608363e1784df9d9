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

/// False for a directory in which `recover` would start a new store.
[[nodiscard]] bool holds_store(Disk& disk);

/// Fills `state` and `bodies` from a checkpoint and the log after it, or starts a new store with
/// `log_id` in an empty directory. Nothing on disk changes unless all of that worked.
[[nodiscard]] Recovered recover(Jobs& jobs, std::uint64_t log_id, State& state, Bodies& bodies);

}  // namespace waybill::store
