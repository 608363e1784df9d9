#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>

#include "broker/types.h"

namespace waybill::broker {

/// The counters that have a rate.
inline constexpr std::array kRated = {
    &Counters::published, &Counters::delivered,     &Counters::redelivered, &Counters::acked,
    &Counters::pushed,    &Counters::pushed_no_ack, &Counters::got,         &Counters::got_no_ack,
    &Counters::taken_in,  &Counters::routed_on};

void add_rated(Counters& sum, const Counters& more);

/// How a holder's figures have changed over `Activity::span`, or the sum for several.
struct Trend {
  Counters gained;  ///< Only those in `kRated`.
  std::int64_t ready = 0;
  std::int64_t unacked = 0;

  Trend& operator+=(const Trend& other);
};

/// Remembers the last five seconds, for rates that do not depend on who asks or when.
///
/// A holder gives its figures before it first changes in each second. So an idle one costs neither
/// time nor memory, and nothing has to wake the broker.
class Activity {
 public:
  /// Counts seconds of uptime.
  using Second = std::int64_t;
  static constexpr Second kWindow = 5;

  explicit Activity(const Counters& totals) : totals_(totals) { set_time({}); }

  /// Call it at the start of each turn.
  void set_time(Duration uptime);

  [[nodiscard]] Second second() const { return second_; }

  /// Keeps the figures with which `holder` began this second.
  void note(const Holder& holder);

  /// What trends cover: five whole seconds and the current one.
  [[nodiscard]] std::chrono::duration<double> span() const { return span_; }
  [[nodiscard]] Trend trend_of(const Holder& holder) const;
  /// Has only `gained`.
  [[nodiscard]] Trend trend_of_totals() const;

 private:
  /// The low bits are enough for a difference, and halve the memory.
  struct Reading {
    std::array<std::uint32_t, kRated.size()> counts{};
    std::uint32_t ready = 0;
    std::uint32_t unacked = 0;

    [[nodiscard]] static Reading of(const Counters& counters);
    [[nodiscard]] static Reading of(const Holder& holder);
    [[nodiscard]] Trend since(const Reading& earlier) const;
  };

  struct Slice {
    Second second = 0;
    Reading totals;
    boost::unordered_flat_map<ObjectId, Reading> holders;
  };

  const Counters& totals_;
  Second second_ = -1;
  Duration span_{};
  std::deque<Slice> slices_;  ///< Oldest first; never empty.
};

}  // namespace waybill::broker
