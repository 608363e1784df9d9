#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "broker/queues/rate.h"

namespace waybill::broker {

/// A queue's settings for how fast its messages go out.
struct PaceRule {
  std::optional<Rate> rate;
  std::optional<std::uint64_t> burst;
  std::optional<std::uint64_t> in_flight_max;
  std::uint64_t breaker_failures = 0;  ///< 0 is no breaker.
  std::optional<Duration> breaker_wait;

  bool operator==(const PaceRule&) const = default;

  [[nodiscard]] bool any() const { return rate || in_flight_max || breaker_failures > 0; }
};

enum class QueueState : std::uint8_t { running, paused, tripped };

constexpr std::string_view name_of(QueueState state) {
  constexpr std::string_view kNames[] = {"running", "paused", "tripped"};
  return kNames[static_cast<std::size_t>(state)];
}

/// Holds back a queue's deliveries: for its rate, its in-flight limit, a pause, a loan or its
/// breaker.
class Pace {
 public:
  Pace(Queue& queue, WallTime paused_until);

  [[nodiscard]] QueueState state() const;
  [[nodiscard]] WallTime paused_until() const { return paused_until_; }

  /// If so, the dispatcher is woken when that may have changed.
  [[nodiscard]] bool holds_back();

  void on_delivered();
  void on_acked();
  /// `failed` says that it counts as an attempt.
  void on_returned(bool failed);
  void on_settings_changed();

  /// `kNever` pauses it until further notice.
  void pause(WallTime until);
  /// Also closes the breaker.
  void resume();

 private:
  [[nodiscard]] bool is_paused() const;
  [[nodiscard]] double now() const;
  void wait_for_probe();
  void close_breaker();

  Queue& queue_;
  const PaceRule& rule_;
  WallTime paused_until_;
  std::optional<RateLimit> limit_;
  double due_ = std::numeric_limits<double>::lowest();  ///< See `RateLimit`. By the uptime.
  std::uint64_t failures_ = 0;                          ///< In a row.
  std::optional<Duration> waiting_since_;               ///< For a probe, while it is tripped.
  bool has_probed_ = false;
};

}  // namespace waybill::broker
