#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "broker/types.h"

namespace waybill::broker {

class Queue;

/// Counts the deliveries that have been given back to a queue, and have still to be moved on.
class PendingMoves {
 public:
  using Round = std::uint32_t;

  [[nodiscard]] Round add() {
    ++newer_;
    return round_;
  }
  void remove(Round round) { --(round == round_ ? newer_ : older_); }

  /// All that are pending now count as older.
  void start_round() {
    older_ += std::exchange(newer_, 0);
    ++round_;
  }
  [[nodiscard]] bool has_older() const { return older_ > 0; }

 private:
  Round round_ = 0;
  std::uint32_t older_ = 0;
  std::uint32_t newer_ = 0;
};

/// Rejected, expired and evicted messages reach the dead-letter exchange in slices. Whoever purges
/// or deletes their queue first waits for those that were owed when it asked, or they would be
/// lost.
class OwedMoves {
 public:
  /// Call it in each turn until it is true. It is also true while moves wait for a fault to be put
  /// right, since freeing space must not.
  [[nodiscard]] bool are_made(Queue& queue);

 private:
  std::optional<WallTime> asked_at_;
};

}  // namespace waybill::broker
