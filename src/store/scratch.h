#pragma once

#include <algorithm>
#include <cstdint>

#include "store/blocks.h"
#include "store/bodies.h"
#include "store/jobs.h"
#include "store/log.h"
#include "store/state.h"

namespace waybill::store {

/// Holds transient messages: in memory, and past a budget in packs that are never synced and that
/// the next start removes.
class Scratch {
 public:
  Scratch(Jobs& jobs, State& state, Bodies& bodies) : jobs_(jobs), state_(state), bodies_(bodies) {}

  [[nodiscard]] Log::Room append(std::size_t bytes) {
    if (!blocks_.continues(end_, bytes)) blocks_.open(start_segment(), bytes);
    const Log::Room room{end_, blocks_.extend(bytes)};
    end_ = end_ + bytes;
    return room;
  }

  /// The same in the caller's memory.
  [[nodiscard]] Log::Room adopt(std::unique_ptr<char[]> memory, std::size_t bytes) {
    blocks_.adopt(start_segment(), std::move(memory), bytes);
    return append(bytes);
  }

  /// Frees the blocks that hold no message, and spills the oldest of those past `budget_bytes`.
  void step(std::uint64_t budget_bytes);

  /// Has the record at `offset` spilled, whatever the budget.
  void hurry(Offset offset) { hurried_ = std::max(hurried_, offset + 1); }

  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  [[nodiscard]] Blocks& blocks() { return blocks_; }

 private:
  Offset start_segment();
  void spill();

  Jobs& jobs_;
  State& state_;
  Bodies& bodies_;
  Blocks blocks_;
  Offset end_{kScratchBit};
  Offset spilling_through_{};  ///< The last block that the worker is reading, if any.
  Offset hurried_{};           ///< The blocks that start before this are to be spilled.
  std::uint64_t freed_seen_ = 0;
};

}  // namespace waybill::store
