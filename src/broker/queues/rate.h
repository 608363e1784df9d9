#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/types.h"

namespace waybill::broker {

/// So many in so long.
struct Rate {
  std::uint64_t count = 1;
  Duration span{1};

  bool operator==(const Rate&) const = default;

  /// Reads "100/s" or "3/10s".
  [[nodiscard]] static std::optional<Rate> parse(std::string_view text);
};

/// Spaces events out by the generic cell rate algorithm. Its user keeps one time, `due`: when the
/// next event would come if there were no bursts. Times are microseconds on any one clock.
class RateLimit {
 public:
  /// The default burst is what the rate allows in 10 ms.
  explicit RateLimit(Rate rate, std::optional<std::uint64_t> burst = {})
      : interval_(static_cast<double>(rate.span.count()) / static_cast<double>(rate.count)),
        tolerance_(interval_ * static_cast<double>(burst.value_or(default_burst(rate)) - 1)) {}

  [[nodiscard]] double interval() const { return interval_; }
  /// How far ahead of `due` an event may be.
  [[nodiscard]] double tolerance() const { return tolerance_; }
  [[nodiscard]] double allowed_from(double due) const { return due - tolerance_; }
  /// Up to then, the next event makes up for its lateness. Otherwise every late wake-up would lower
  /// the rate.
  [[nodiscard]] double kept_until(double due) const {
    return due + (0.9 * std::min(interval_, static_cast<double>(kTick.count())));
  }
  /// What `due` is after an event.
  [[nodiscard]] double after(double due, double now) const {
    return (now < kept_until(due) ? due : now) + interval_;
  }

 private:
  static constexpr Duration kTick = std::chrono::milliseconds(10);

  static std::uint64_t default_burst(Rate rate) {
    return std::max<std::uint64_t>(rate.count * kTick.count() / rate.span.count(), 1);
  }

  double interval_;
  double tolerance_;
};

}  // namespace waybill::broker
