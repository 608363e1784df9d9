#pragma once

#include "store/store.h"

namespace waybill::broker {

/// Paces the moves that the broker makes by itself: releases, retries, dead letters and replays.
/// They share the log with publishers, and neither stops the other. On a disk that is short of
/// space they wait while compaction gives back what they have left behind.
class Moves {
 public:
  /// While it lives, moves are those of a source that makes few, and do not wait for the many.
  class Favour {
   public:
    explicit Favour(Moves& moves) : moves_(moves) { moves_.favouring_ = true; }
    Favour(const Favour&) = delete;
    Favour& operator=(const Favour&) = delete;
    ~Favour() { moves_.favouring_ = false; }

   private:
    Moves& moves_;
  };

  Moves(store::Store& store, const Duration& uptime) : store_(store), uptime_(uptime) {}

  /// Calls `move` if there is room for one. False if there is not, or if `move` returns false. What
  /// it writes counts `weight` times, for a move that does much work for few bytes.
  template <typename Move>
  [[nodiscard]] bool attempt(const Move& move, std::uint64_t weight = 1) {
    store::Throttle& throttle = favouring_ ? favoured_ : usual_;
    const bool has_room = throttle.admits(uptime_) && (favouring_ || has_share_left()) &&
                          store_.space().admits_move(favouring_);
    if (!has_room && !finishing_) return false;
    const store::Offset before = store_.end();
    store_.meter().add(cost::kMove);
    const bool moved = move();
    throttle.charge();
    bytes_in_batch_ += weight * (store_.end() - before);
    return moved;
  }

  /// Whether they may have to wait for an operator, or for space.
  [[nodiscard]] bool are_held_up() const {
    return store_.stalled() || !store_.trouble().empty() || store_.space().moves_wait_from();
  }

  /// For a stop: from now on no move is put off, however far behind the disk is.
  void finish() { finishing_ = true; }
  [[nodiscard]] store::IfCold if_cold() const {
    return finishing_ ? store::IfCold::wait : store::IfCold::defer;
  }

 private:
  /// More would make a sync long, and with it the confirm of a publisher that sends little.
  static constexpr std::uint64_t kBatchBytes = 512U << 10U;

  [[nodiscard]] bool has_share_left() {
    const store::Offset sealed = store_.mirror().sealed();
    if (std::exchange(batch_, sealed) != sealed) bytes_in_batch_ = 0;
    // Where publishers make the batch long anyway, the moves that they cause must keep up.
    const std::uint64_t others = std::max(store_.end() - sealed, bytes_in_batch_) - bytes_in_batch_;
    if (bytes_in_batch_ < kBatchBytes + (4 * others)) return true;
    (void)store_.request_sync();
    return false;
  }

  store::Store& store_;
  const Duration& uptime_;
  store::Throttle usual_{store_.congestion()};
  store::Throttle favoured_{store_.congestion()};
  store::Offset batch_{};
  std::uint64_t bytes_in_batch_ = 0;
  bool favouring_ = false;
  bool finishing_ = false;
};

}  // namespace waybill::broker
