#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "broker/types.h"

namespace waybill::broker {

class RunCount;

/// A clock that starts where it is told, runs at normal speed, and can be moved on.
///
/// An advance skips from one timer to the next, and lets the broker do all that is due at each. So
/// a chain of timers fires just as if the time had passed.
class TestClock {
 public:
  /// Later times would not fit in an expiry entry's stamp.
  static constexpr WallTime kLatest = std::chrono::sys_days(std::chrono::year(3000) / 1 / 1);
  static constexpr std::uint64_t kRunsPerAdvanceMax = 1'000'000;

  using Done = std::function<void(Result<>)>;

  TestClock(Broker& broker, WallTime start);
  TestClock(const TestClock&) = delete;
  TestClock& operator=(const TestClock&) = delete;
  ~TestClock();

  void set_real_uptime(Duration uptime);
  [[nodiscard]] Duration uptime() const { return uptime_; }
  [[nodiscard]] WallTime now() const { return start_ + uptime_; }
  /// What it would show without any advance. That is never later than `now`.
  [[nodiscard]] WallTime unadvanced() const { return start_ + std::min(real_uptime_, uptime_); }

  /// Calls `done` on some later turn: when all that fell due has fired and is safe, or with a
  /// refusal if nothing has changed. Advances take turns.
  void advance(Duration by, Done done);

  /// Call it once a turn, after the turn's timers and deliveries.
  void go_on();

 private:
  struct Advance {
    Duration left;
    Done done;
    bool checked = false;
  };

  [[nodiscard]] bool is_settled();
  void check(Advance& advance);
  void finish(Result<> result);

  Broker& broker_;
  WallTime start_;
  Duration real_uptime_{};
  Duration skipped_{};
  Duration uptime_{};
  std::deque<Advance> advances_;
  std::unique_ptr<RunCount> count_;  ///< The clock stands still while this counts.
  int turns_given_ = 0;              ///< To deliveries, since the last skip.
};

}  // namespace waybill::broker
