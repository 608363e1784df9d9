#pragma once

#include <cstdint>
#include <limits>
#include <utility>

namespace waybill {

/// An amount of work on the core thread. A unit takes about a nanosecond, but work is counted and
/// never timed, so a simulation with a fake clock slices it just as the server does.
using Work = std::uint64_t;

/// What the usual steps count as.
namespace cost {
inline constexpr Work kRowScan = 10;   ///< Looking at a row, or at a binding.
inline constexpr Work kRow = 30;       ///< Adding or removing a row.
inline constexpr Work kMessage = 50;   ///< Taking in or sending a message, without its bytes.
inline constexpr Work kLookUp = 200;   ///< Finding something that is not in the CPU's cache.
inline constexpr Work kMove = 600;     ///< Giving a message a new place.
inline constexpr Work kObject = 3000;  ///< Making, changing or deleting a queue or the like.
inline constexpr Work kSystemCall = 3000;
constexpr Work bytes(std::uint64_t count) { return count / 4; }
}  // namespace cost

/// Counts the work of one thread, and says when the current slice of it is used up.
class WorkMeter {
 public:
  /// While it lives, that much more work is allowed, whatever the slice around it has left.
  class Slice {
   public:
    Slice(WorkMeter& meter, Work amount)
        : meter_(meter),
          outer_end_(std::exchange(meter.slice_end_,
                                   meter.done_ + (amount * meter.slice_percent_ / 100))) {}
    Slice(const Slice&) = delete;
    Slice& operator=(const Slice&) = delete;
    ~Slice() { meter_.slice_end_ = outer_end_; }

   private:
    WorkMeter& meter_;
    Work outer_end_;
  };

  /// Tests make every slice longer or shorter than it is asked to be.
  explicit WorkMeter(std::uint64_t slice_percent = 100) : slice_percent_(slice_percent) {}

  void add(Work amount) { done_ += amount; }
  /// Since the start.
  [[nodiscard]] Work done() const { return done_; }
  /// Never true outside a slice.
  [[nodiscard]] bool slice_is_used() const { return done_ >= slice_end_; }

 private:
  std::uint64_t slice_percent_;
  Work done_ = 0;
  Work slice_end_ = std::numeric_limits<Work>::max();
};

}  // namespace waybill
