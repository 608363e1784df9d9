#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "store/bodies.h"
#include "store/checkpoint.h"
#include "store/jobs.h"
#include "store/log.h"
#include "store/state.h"

namespace waybill::store {

/// Gives disk back: removes files of messages that are all gone, and packs those that mostly are.
///
/// It touches only segments before both checkpoints, and judges them by the newer checkpoint, so
/// no message whose removal a crash could undo loses its body.
class Compactor {
 public:
  Compactor(Jobs& jobs, State& state, Bodies& bodies, Log& log, const Checkpoints& checkpoints)
      : jobs_(jobs), state_(state), bodies_(bodies), log_(log), checkpoints_(checkpoints) {}

  /// Starts what is worth doing. Cheap unless `look_again` or there is a new checkpoint.
  void step(bool look_again);

 private:
  using Group = std::vector<std::shared_ptr<const BodyFile>>;

  struct Candidate {
    std::shared_ptr<const BodyFile> file;
    std::uint64_t live_bytes = 0;
  };

  [[nodiscard]] std::vector<Candidate> candidates() const;
  void discard(Offset first);
  void pack(Group sources);

  Jobs& jobs_;
  State& state_;
  Bodies& bodies_;
  Log& log_;
  const Checkpoints& checkpoints_;
  std::uint64_t checkpoint_seen_ = 0;
  Group packing_;
};

}  // namespace waybill::store
