#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "broker/holder.h"

namespace waybill::broker {

/// Fires delays, retry waits and expiries in due order across all holders. It keeps one entry for
/// each holder, however many messages that has.
///
/// A burst is worked off in slices, and does not hold back other holders. What fell due while the
/// broker was down is the exception: that keeps strictly to due order.
class Timers {
 public:
  struct Figures {
    std::uint64_t fired = 0;  ///< Those that fell due while the broker ran.
    Duration lateness_total{};
    Duration lateness_max{};  ///< Of the last five to ten seconds.
  };

  explicit Timers(Broker& broker) : broker_(broker) {}

  void wake_by(Holder& holder, Place at) {
    if (at < holder.wake) set(holder, at);
  }
  void ask_again(Holder& holder) { set(holder, {}); }
  void forget(Holder& holder) { set(holder, store::kLastPlace); }

  /// Fires a slice of what is due. Returns when to run again, leaving out what waits for the disk.
  [[nodiscard]] WallTime run();

  /// The earliest time of an entry that was set since `run` last returned.
  [[nodiscard]] WallTime earliest_new() const { return earliest_new_; }

  [[nodiscard]] bool has_due_before(WallTime time) const {
    return !entries_.empty() && entries_.begin()->first.rank < ticks(time);
  }

  [[nodiscard]] Figures figures();

 private:
  enum class Stop : std::uint8_t { caught_up, slice_used, waiting };

  using Entry = std::pair<Place, Holder*>;

  void set(Holder& holder, Place at);
  [[nodiscard]] WallTime fire_due();
  [[nodiscard]] Stop serve(Holder& holder, Place until, std::size_t& budget);
  void note_lateness(WallTime due);
  void age_figures();

  Broker& broker_;
  std::set<Entry> entries_;
  WallTime earliest_new_ = kNever;
  Figures figures_;
  Duration earlier_max_{};
  WallTime period_start_;
};

}  // namespace waybill::broker
