#pragma once

#include <cstdint>
#include <memory>

#include "store/checkpoint.h"
#include "store/jobs.h"
#include "store/log.h"
#include "store/options.h"
#include "store/state.h"

namespace waybill::store {

/// Writes memtable rows to runs, which bounds memory, and checkpoints, which bound a restart.
class Flusher {
 public:
  Flusher(Jobs& jobs, const Options& options, State& state, const Log& log,
          Checkpoints& checkpoints)
      : jobs_(jobs), options_(options), state_(state), log_(log), checkpoints_(checkpoints) {}

  /// Starts what is due. A checkpoint is written only once the log is committed up to its
  /// offset.
  /// True if it wants another turn at once.
  bool step(Offset committed);

  /// Asks for a checkpoint at the next moment when the log has no open batch.
  void request_checkpoint(bool clean = false);

  [[nodiscard]] bool checkpointing() const { return requested_ || next_ != nullptr; }

  /// How many times over the writing of runs and checkpoints has fallen behind. Normally 0.
  [[nodiscard]] std::uint64_t behind() const;

  /// How much log the last checkpoint does not cover.
  [[nodiscard]] std::uint64_t uncovered_bytes() const { return log_.bytes_written() - covered_; }

 private:
  void prune();
  void flush(bool for_checkpoint);
  void write_checkpoint();

  Jobs& jobs_;
  const Options& options_;
  State& state_;
  const Log& log_;
  Checkpoints& checkpoints_;

  std::size_t prune_at_ = 0;
  bool lists_full_ = false;
  bool flushing_ = false;
  std::uint64_t flushes_ = 0;  ///< Since the last checkpoint.
  std::uint64_t covered_ = 0;
  bool requested_ = false;
  bool clean_ = false;
  std::shared_ptr<Checkpoint> next_;
  CheckpointChanges next_changes_;
  bool next_ready_ = false;  ///< Its runs are written, and it is not.
};

}  // namespace waybill::store
