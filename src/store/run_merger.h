#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "store/jobs.h"
#include "store/orphaned_keys.h"
#include "store/space.h"
#include "store/state.h"

namespace waybill::store {

/// Keeps runs few and mostly alive: merges neighbours of like size, rewrites a run that is mostly
/// garbage, and removes one that no index or checkpoint names any more.
class RunMerger {
 public:
  RunMerger(Jobs& jobs, State& state, Space& space, const Checkpoints& checkpoints);

  /// Starts what is worth doing. Cheap unless `look_again` or the runs have changed.
  void step(WallTime now, bool look_again);

  /// Whether only checkpoints keep some runs on disk.
  [[nodiscard]] bool has_retired() const { return !retired_.empty(); }

 private:
  [[nodiscard]] RunList& runs(IndexKind kind);
  [[nodiscard]] std::uint64_t estimate_alive(const Run& run, WallTime now) const;
  [[nodiscard]] bool is_mostly_garbage(const Run& run, std::uint64_t alive) const;
  /// Orphaned keys count only while space is short: until then a trace outlives its queue.
  [[nodiscard]] std::uint64_t count_orphans(const Run& run) const;
  void tend(IndexKind kind, WallTime now);
  /// `alive` is about how many of their rows will be left.
  void merge(IndexKind kind, std::span<const std::shared_ptr<const Run>> group, std::uint64_t alive,
             WallTime now);

  Jobs& jobs_;
  State& state_;
  Space& space_;
  const Checkpoints& checkpoints_;
  OrphanedKeys orphans_;
  RunList retired_;
  /// By their numbers: what was estimated for runs that a rewrite then hardly shrank.
  std::map<std::uint64_t, std::uint64_t> underestimated_;
  std::set<const Run*> merging_;
  std::set<JobKind> busy_kinds_;
  std::size_t runs_seen_ = 0;
};

}  // namespace waybill::store
