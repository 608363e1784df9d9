#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "store/checkpoint.h"
#include "store/mender.h"
#include "store/state.h"

namespace waybill::store {

/// Checks every file of the store in the background, over and over, at a limited rate.
///
/// After each pass it rests three times as long as the pass took, so that on average it takes a
/// quarter of its rate from the disk.
class Scrubber {
 public:
  Scrubber(Disk& disk, Mender& mender, State& state, const Log& log, const Bodies& bodies,
           std::uint64_t bytes_per_second)
      : disk_(disk),
        mender_(mender),
        state_(state),
        log_(log),
        bodies_(bodies),
        bytes_per_second_(bytes_per_second) {}

  /// Call between turns. Returns when to call again at the latest.
  [[nodiscard]] WallTime step(WallTime now, const Checkpoint& checkpoint);

 private:
  /// Empty once the file is gone. Between steps it keeps no file from being removed.
  using Target = std::function<std::optional<FileCheck>()>;

  void plan_pass(const Checkpoint& checkpoint);
  void on_findings(const Findings& findings);

  Disk& disk_;
  Mender& mender_;
  State& state_;
  const Log& log_;
  const Bodies& bodies_;
  std::uint64_t bytes_per_second_;

  std::vector<Target> targets_;  ///< What is left of this pass. The last is being checked.
  std::uint64_t from_ = 0;
  bool checking_ = false;
  Duration pass_time_{};  ///< What this pass has taken so far, at the full rate.
  Duration pause_ = std::chrono::seconds(1);
  std::optional<WallTime> paused_at_;
};

}  // namespace waybill::store
