#pragma once

#include <cctz/civil_time.h>

#include <cstdint>
#include <string_view>

#include "base/parsed.h"

namespace waybill::broker {

/// The times of a calendar and a clock that a cron expression names. It knows no zone.
class Cron {
 public:
  /// Reads five fields, six with the seconds first, or a name such as `@daily`.
  [[nodiscard]] static Parsed<Cron> parse(std::string_view text);

  /// The first time that it names, from `time` on. There always is one.
  [[nodiscard]] cctz::civil_second first_from(cctz::civil_second time) const;

  /// False if the hour field starts with `*`.
  [[nodiscard]] bool has_fixed_hours() const { return fixed_hours_; }

  bool operator==(const Cron&) const = default;

 private:
  [[nodiscard]] bool has_a_date() const;
  [[nodiscard]] cctz::civil_day first_day_from(cctz::civil_day day) const;

  // Each has a bit for each value. Sunday is 0.
  std::uint64_t seconds_ = 0;
  std::uint64_t minutes_ = 0;
  std::uint64_t hours_ = 0;
  std::uint64_t days_ = 0;
  std::uint64_t months_ = 0;
  std::uint64_t weekdays_ = 0;
  bool fixed_hours_ = false;
};

}  // namespace waybill::broker
