#pragma once

#include <cctz/time_zone.h>

#include <string_view>

#include "broker/timers/cron.h"
#include "broker/types.h"
#include "wire/amqp091/table.h"

namespace waybill::broker {

inline constexpr std::string_view kDefaultZone = "UTC";

/// When a recurring message runs: at the times that a cron expression names in a zone, or at even
/// intervals. Every run is on a whole millisecond.
class Recurrence {
 public:
  /// A failure names the header whose value is bad.
  [[nodiscard]] static Result<Recurrence> parse(std::string_view expression, std::string_view zone);
  /// The same, from a message's headers.
  [[nodiscard]] static Result<Recurrence> of(amqp::Table headers);

  /// The first run after `time`. An interval counts from there.
  [[nodiscard]] WallTime next_after(WallTime time) const;
  /// The last run up to `limit`, from `run` on. It is `run` if there is no other.
  [[nodiscard]] WallTime last_through(WallTime run, WallTime limit) const;

  bool operator==(const Recurrence&) const = default;

 private:
  using Second = std::chrono::sys_seconds;

  [[nodiscard]] Second next_by_local_clock(Second after) const;
  [[nodiscard]] Second next_by_real_time(Second after) const;

  std::chrono::milliseconds interval_{};  ///< If it is not 0, `cron_` is unused.
  Cron cron_;
  cctz::time_zone zone_;
};

}  // namespace waybill::broker
