#pragma once

#include <array>
#include <cstdint>

#include "store/compactor.h"
#include "store/flusher.h"
#include "store/run_merger.h"
#include "store/scratch.h"

namespace waybill::store {

/// Decides when the store flushes, checkpoints, merges, compacts and gives memory back.
class Maintenance {
 public:
  Maintenance(Jobs& jobs, const Options& options, State& state, Log& log, Scratch& scratch,
              Bodies& bodies, Checkpoints checkpoints);

  /// Call between turns. Returns when to call again at the latest.
  [[nodiscard]] WallTime step(WallTime now, Offset committed);

  void request_last_checkpoint() { flusher_.request_checkpoint(true); }
  /// True if it has more to do at once.
  bool step_checkpoint(Offset committed) { return flusher_.step(committed); }

  [[nodiscard]] std::uint64_t behind() const { return flusher_.behind(); }
  [[nodiscard]] const Checkpoint& checkpoint() const { return *checkpoints_.newer; }

 private:
  using Activity = std::array<std::uint64_t, 3>;

  void tick();
  [[nodiscard]] bool checkpoint_is_due() const;
  void free_large_garbage(Blocks& blocks);
  void release_memory();

  Jobs& jobs_;
  const Options& options_;
  State& state_;
  Log& log_;
  Scratch& scratch_;
  Bodies& bodies_;
  Checkpoints checkpoints_;
  Flusher flusher_;
  RunMerger merger_;
  Compactor compactor_;

  WallTime last_tick_;
  Activity activity_{};
  bool releasing_ = false;
  std::uint64_t quiet_ticks_ = 0;
  std::uint64_t ticks_since_checkpoint_ = 0;
  std::uint64_t checkpoint_seen_ = 0;
  std::uint64_t freed_at_checkpoint_ = 0;
};

}  // namespace waybill::store
