#include "broker/timers/recurrence.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "base/text.h"
#include "base/units.h"
#include "wire/amqp091/names.h"

namespace waybill::broker {
namespace {

/// Enough to list every value of every field.
constexpr std::size_t kExpressionBytesMax = 1024;
constexpr std::size_t kZoneBytesMax = 64;
constexpr std::string_view kEvery = "@every";

/// cctz would also open any path, and take the machine's own `localtime`.
bool is_zone_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '/' || letter == '_' || letter == '-' ||
           letter == '+';
  };
  return !name.empty() && name.size() <= kZoneBytesMax && name[0] >= 'A' && name[0] <= 'Z' &&
         std::ranges::all_of(name, is_allowed) && name.find("//") == std::string_view::npos;
}

/// cctz remembers every name that it is asked for, so a client must not make it ask for others.
bool has_zone_file(std::string_view name) {
  const char* chosen = std::getenv("TZDIR");
  const std::filesystem::path all = chosen != nullptr && *chosen ? chosen : "/usr/share/zoneinfo";
  std::error_code ignored;
  return is_regular_file(all / name, ignored);
}

std::optional<cctz::time_zone> find_zone(std::string_view name) {
  if (name == kDefaultZone) return cctz::utc_time_zone();
  thread_local StringMap<cctz::time_zone> loaded;
  if (const auto found = loaded.find(name); found != loaded.end()) return found->second;
  cctz::time_zone zone;
  if (!is_zone_name(name) || !has_zone_file(name) ||
      !cctz::load_time_zone(std::string(name), &zone)) {
    return std::nullopt;
  }
  return loaded[std::string(name)] = zone;
}

tl::unexpected<Error> bad_expression(std::string_view why) {
  return fail(Fault::invalid, "invalid header '{}': {}", amqp::header::kScheduleCron, why);
}

}  // namespace

Result<Recurrence> Recurrence::parse(std::string_view expression, std::string_view zone) {
  if (expression.size() > kExpressionBytesMax) {
    return bad_expression(fmt::format("it is longer than {} bytes", kExpressionBytesMax));
  }
  Recurrence recurrence;
  if (expression.starts_with(kEvery)) {
    recurrence.interval_ =
        parse_duration(expression.substr(kEvery.size())).value_or(std::chrono::milliseconds());
    if (recurrence.interval_.count() == 0 ||
        recurrence.interval_ > floor<std::chrono::milliseconds>(kLongestDelay)) {
      return bad_expression("expected a duration after @every, from 1ms up to 3652 days");
    }
  } else if (const auto cron = Cron::parse(expression)) {
    recurrence.cron_ = *cron;
  } else {
    return bad_expression(cron.error());
  }
  const auto found = find_zone(zone);
  if (!found) {
    return fail(Fault::invalid,
                "invalid header '{}': expected an IANA name such as Europe/Berlin, not '{}'",
                amqp::header::kScheduleZone, printable(zone.substr(0, kZoneBytesMax)));
  }
  recurrence.zone_ = *found;
  return recurrence;
}

Result<Recurrence> Recurrence::of(amqp::Table headers) {
  const auto cron = headers.find(amqp::header::kScheduleCron).value_or(amqp::Value());
  const auto zone = headers.find(amqp::header::kScheduleZone).value_or(amqp::Value());
  if (!cron.as_string()) return bad_expression("expected a string");
  return parse(cron.raw,
               zone.type == amqp::FieldType::none ? kDefaultZone : zone.as_string().value_or(""));
}

WallTime Recurrence::next_after(WallTime time) const {
  if (interval_.count() != 0) return floor<std::chrono::milliseconds>(time) + interval_;
  const Second after = floor<std::chrono::seconds>(time);
  return cron_.has_fixed_hours() ? next_by_local_clock(after) : next_by_real_time(after);
}

/// A time that a clock change skips counts as the end of the gap, and one that it repeats counts
/// the first time.
Recurrence::Second Recurrence::next_by_local_clock(Second after) const {
  const cctz::civil_second local = cron_.first_from(cctz::convert(after, zone_) + 1);
  const Second run = cctz::convert(local, zone_);
  if (run > after) return run;
  // `after` is in a repeated stretch, all of whose runs are over.
  return next_by_local_clock(zone_.lookup(local).trans - std::chrono::seconds(1));
}

/// Every moment counts at which the local clock shows a time that is named.
Recurrence::Second Recurrence::next_by_real_time(Second after) const {
  for (Second from = after + std::chrono::seconds(1);;) {
    const cctz::civil_second local = cctz::convert(from, zone_);
    const Second run = from + std::chrono::seconds(cron_.first_from(local) - local);
    cctz::time_zone::civil_transition change;
    if (!zone_.next_transition(from, &change)) return run;
    from += std::chrono::seconds(change.from - local);
    if (run < from) return run;
  }
}

WallTime Recurrence::last_through(WallTime run, WallTime limit) const {
  if (run >= limit) return run;
  if (interval_.count() != 0) return limit - ((limit - run) % interval_);
  // A bisection, since years of seconds may lie between the two.
  for (WallTime next = next_after(run); next <= limit; next = next_after(run)) {
    const WallTime middle = next + ((limit - next) / 2);
    const WallTime later = next_after(middle);
    run = later <= limit ? later : next;
    if (later > limit) limit = middle;
  }
  return run;
}

}  // namespace waybill::broker
