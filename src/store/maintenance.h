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
              Bodies& bodies, Space& space, Checkpoints checkpoints);

  /// Call between turns. Returns when to call again at the latest.
  [[nodiscard]] WallTime step(WallTime now, Offset committed);

  void request_checkpoint();
  void request_last_checkpoint() { flusher_.request_checkpoint(true); }
  /// True if it has more to do at once.
  bool step_checkpoint(Offset committed) { return flusher_.step(committed); }

  /// False while a sweep's records have to wait for a checkpoint to clear away the earlier ones.
  [[nodiscard]] bool admits_sweeps() const;

  [[nodiscard]] std::uint64_t behind() const { return flusher_.behind(); }
  [[nodiscard]] std::uint64_t stored_bytes() const { return compactor_.stored_bytes(); }
  [[nodiscard]] const Checkpoint& checkpoint() const { return *checkpoints_.newer; }

 private:
  using Activity = std::array<std::uint64_t, 3>;

  void tick();
  [[nodiscard]] std::uint64_t churn() const;
  [[nodiscard]] bool checkpoint_is_due() const;
  [[nodiscard]] bool checkpoint_is_urgent() const;
  /// True if it has more to do at once.
  [[nodiscard]] bool compact(bool ticking);
  [[nodiscard]] std::uint64_t reserve_needed() const;
  void free_large_garbage(Blocks& blocks);
  void release_memory();

  Jobs& jobs_;
  const Options& options_;
  State& state_;
  Log& log_;
  Scratch& scratch_;
  Bodies& bodies_;
  Space& space_;
  Checkpoints checkpoints_;
  Flusher flusher_;
  RunMerger merger_;
  Compactor compactor_;

  WallTime last_tick_;
  Activity activity_{};
  std::array<Offset, 4> recent_ends_{};  ///< Of the log at the last ticks, the oldest first.
  bool releasing_ = false;
  std::uint64_t quiet_ticks_ = 0;
  std::uint64_t ticks_since_checkpoint_ = 0;
  std::uint64_t checkpoint_seen_ = 0;
  std::uint64_t freed_at_checkpoint_ = 0;
  std::uint64_t scratch_freed_seen_ = 0;
  std::uint64_t checkpoint_bytes_ = 0;  ///< About the most that the next one takes.
};

}  // namespace waybill::store
