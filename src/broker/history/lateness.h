#pragma once

#include <algorithm>
#include <utility>

#include "broker/types.h"

namespace waybill::broker {

/// How late timers have fired.
class Lateness {
 public:
  struct Figures {
    std::uint64_t fired = 0;  ///< Those that fell due while the broker ran.
    Duration lateness_total{};
    Duration lateness_max{};  ///< Of the last five to ten seconds.
  };

  void note(WallTime due, WallTime now) {
    age(now);
    ++figures_.fired;
    figures_.lateness_total += now - due;
    figures_.lateness_max = std::max(figures_.lateness_max, now - due);
  }

  [[nodiscard]] Figures figures(WallTime now) {
    age(now);
    return {figures_.fired, figures_.lateness_total, std::max(figures_.lateness_max, earlier_max_)};
  }

 private:
  static constexpr Duration kPeriod = std::chrono::seconds(5);

  void age(WallTime now) {
    const auto age = now - period_start_;
    if (age >= Duration::zero() && age < kPeriod) return;
    const auto last = std::exchange(figures_.lateness_max, {});
    earlier_max_ = age < 2 * kPeriod ? last : Duration::zero();
    period_start_ = now;
  }

  Figures figures_;
  Duration earlier_max_{};
  WallTime period_start_;
};

}  // namespace waybill::broker
