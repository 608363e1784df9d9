#pragma once

#include "sim/sim_workers.h"
#include "sim/tiny_options.h"
#include "store/store.h"

namespace waybill::sim {

/// A store with its workers. Destroying it is the death of the process: nothing more is written.
struct SimStore {
  explicit SimStore(store::Disk& disk, std::uint64_t seed = 0,
                    const store::Options& options = kTinyOptions)
      : workers(seed),
        store(disk, workers, options),
        recovered_end{raw(store.end()) - sizeof(store::BatchHeader) - sizeof(store::RecordHeader)} {
  }
  ~SimStore() { workers.stop(); }

  /// Runs turns until all is safe and no job is left.
  void settle(WallTime now) {
    for (bool busy = true; busy;) {
      (void)store.request_sync();
      busy = store.end_turn(now) <= now;
      busy |= workers.finish_one();
    }
  }

  SimWorkers workers;
  store::Store store;
  store::Offset recovered_end;  ///< Where the log ended before this start.
};

}  // namespace waybill::sim
