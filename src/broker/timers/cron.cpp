#include "broker/timers/cron.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.h"

namespace waybill::broker {
namespace {

struct CronField {
  std::string_view name;
  unsigned least = 0;
  unsigned most = 0;
  std::string_view words;  ///< Three letters for each value, from the least on.
  bool is_day = false;
};

enum CronFieldIndex : std::uint8_t { kSecond, kMinute, kHour, kDay, kMonth, kWeekday };

constexpr std::array<CronField, 6> kCronFields{{
    {"second", 0, 59},
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31, "", true},
    {"month", 1, 12, "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"},
    {"day of the week", 0, 7, "SUNMONTUEWEDTHUFRISAT", true},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kNamedCrons{{
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
}};

constexpr unsigned kLastSunday = 7;
constexpr std::uint64_t kEveryDay = 0xFFFF'FFFE;
constexpr std::uint64_t kEveryWeekday = 0x7F;
constexpr int kNoBit = 64;

bool has_bit(std::uint64_t bits, int at) { return (bits >> at & 1U) != 0; }

int first_bit_from(std::uint64_t bits, int at) { return std::countr_zero(bits >> at << at); }

/// Takes the text before the first `separator` off `rest`, which is left empty if there is none.
std::string_view cut_before(char separator, std::optional<std::string_view>& rest) {
  const std::string_view text = *std::exchange(rest, std::nullopt);
  const std::size_t end = text.find(separator);
  if (end != std::string_view::npos) rest = text.substr(end + 1);
  return text.substr(0, end);
}

std::optional<unsigned> cron_number(std::string_view text, unsigned least, unsigned most) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool fits = error == std::errc{} && end == text.end() && number >= least && number <= most;
  return fits ? std::optional(number) : std::nullopt;
}

Parsed<unsigned> cron_value(const CronField& field, std::string_view text) {
  if (const auto number = cron_number(text, field.least, field.most)) return *number;
  for (std::size_t at = 0; at < field.words.size(); at += 3) {
    if (boost::iequals(text, field.words.substr(at, 3), std::locale::classic())) {
      return field.least + static_cast<unsigned>(at / 3);
    }
  }
  if (field.is_day && (text.find('#') != std::string_view::npos || text.starts_with('L') ||
                       text.ends_with('L') || text.ends_with('W'))) {
    return tl::unexpected<std::string>("L, W and # are not supported");
  }
  return tl::unexpected(fmt::format("the {} must be from {} to {}, not '{}'", field.name,
                                    field.least, field.most, printable(text.substr(0, 20))));
}

/// Reads `*`, `A` or `A-B`, each with or without `/STEP`. `*` starts at `star_from`.
Parsed<std::uint64_t> cron_range(const CronField& field, std::string_view text,
                                 unsigned star_from) {
  std::optional<std::string_view> step_text = text;
  std::optional<std::string_view> last_text = cut_before('/', step_text);
  const std::string_view first_text = cut_before('-', last_text);
  const auto step = step_text ? cron_number(*step_text, 1, field.most + 1) : 1;
  if (!step) {
    return tl::unexpected(
        fmt::format("a step of the {} must be from 1 to {}", field.name, field.most + 1));
  }
  const bool is_star = first_text == "*" && !last_text;
  auto first = is_star ? star_from : cron_value(field, first_text);
  if (!first) return first;
  auto last = last_text ? cron_value(field, *last_text) : is_star || step_text ? field.most : first;
  if (!last) return last;
  // Sunday both starts and ends a week.
  if (field.most == kLastSunday && *first > *last) {
    if (*last == 0) last = kLastSunday;
    if (*first == kLastSunday && *last != kLastSunday) first = 0;
  }
  if (*first > *last) {
    return tl::unexpected(fmt::format("a range of the {} ends before it starts", field.name));
  }
  std::uint64_t bits = 0;
  for (unsigned value = *first; value <= *last; value += *step) bits |= 1ULL << value;
  return bits;
}

Parsed<std::uint64_t> cron_list(const CronField& field, std::string_view text, unsigned star_from) {
  std::uint64_t bits = 0;
  for (std::optional rest = field.is_day && text == "?" ? "*" : text; rest;) {
    auto range = cron_range(field, cut_before(',', rest), star_from);
    if (!range) return range;
    bits |= *range;
  }
  return bits;
}

}  // namespace

Parsed<Cron> Cron::parse(std::string_view text) {
  std::array<std::string_view, kCronFields.size() + 1> words;
  std::size_t count = 0;
  for (std::size_t end = 0; count < words.size(); ++count) {
    const std::size_t start = text.find_first_not_of(" \t", end);
    if (start == std::string_view::npos) break;
    end = text.find_first_of(" \t", start);
    words[count] = text.substr(start, end - start);
  }
  for (const auto& [name, fields] : kNamedCrons) {
    if (count == 1 && boost::iequals(words[0], name, std::locale::classic())) return parse(fields);
  }
  const bool is_spring = count == kCronFields.size();
  if (!is_spring && count != kCronFields.size() - 1) {
    return tl::unexpected<std::string>(
        "expected five fields, six with the seconds first, @hourly, @daily, @weekly, @monthly, "
        "@yearly or @every and a duration");
  }
  if (!is_spring) {
    std::shift_right(words.begin(), words.end(), 1);
    words[kSecond] = "0";
  }

  Cron cron;
  const std::array sets{&cron.seconds_, &cron.minutes_, &cron.hours_,
                        &cron.days_,    &cron.months_,  &cron.weekdays_};
  for (std::size_t at = 0; at < kCronFields.size(); ++at) {
    // Spring's week starts on Monday, which shows in a step.
    const unsigned star_from = at == kWeekday && is_spring ? 1 : kCronFields[at].least;
    auto bits = cron_list(kCronFields[at], words[at], star_from);
    if (!bits) return tl::unexpected(std::move(bits.error()));
    *sets[at] = *bits;
  }
  cron.weekdays_ = (cron.weekdays_ | cron.weekdays_ >> kLastSunday) & kEveryWeekday;
  cron.fixed_hours_ = !words[kHour].starts_with('*');

  const auto is_open = [&words](CronFieldIndex at, bool has_all) {
    return has_all && (words[at].starts_with('*') || words[at] == "?");
  };
  if (!is_open(kDay, cron.days_ == kEveryDay) &&
      !is_open(kWeekday, cron.weekdays_ == kEveryWeekday)) {
    return tl::unexpected<std::string>(
        "the day of the month or of the week must be *, since cron and Spring differ on both");
  }
  if (!cron.has_a_date()) return tl::unexpected<std::string>("that date never comes");
  return cron;
}

bool Cron::has_a_date() const {
  constexpr cctz::year_t kLeapYear = 2000;
  for (int month = 1; month <= 12; ++month) {
    const cctz::civil_day first(kLeapYear, month, std::countr_zero(days_));
    if (has_bit(months_, month) && first.month() == month) return true;
  }
  return false;
}

cctz::civil_day Cron::first_day_from(cctz::civil_day day) const {
  constexpr cctz::civil_day kSunday(1970, 1, 4);
  for (;;) {
    if (!has_bit(months_, day.month())) {
      day = cctz::civil_day(cctz::civil_month(day) + 1);
    } else if (has_bit(days_, day.day()) &&
               (weekdays_ == kEveryWeekday ||
                has_bit(weekdays_, static_cast<int>(((day - kSunday) % 7 + 7) % 7)))) {
      return day;
    } else {
      ++day;
    }
  }
}

cctz::civil_second Cron::first_from(cctz::civil_second time) const {
  // Each round moves on to the next value of the largest field that does not fit.
  for (;;) {
    const cctz::civil_day today(time);
    const cctz::civil_hour this_hour(time);
    const cctz::civil_minute this_minute(time);
    const int hour = first_bit_from(hours_, time.hour());
    const int minute = first_bit_from(minutes_, time.minute());
    const int second = first_bit_from(seconds_, time.second());
    if (const auto day = first_day_from(hour == kNoBit ? today + 1 : today); day != today) {
      time = day;
    } else if (hour != time.hour() || minute == kNoBit) {
      time = this_hour + std::max(hour - time.hour(), 1);
    } else if (minute != time.minute() || second == kNoBit) {
      time = this_minute + std::max(minute - time.minute(), 1);
    } else {
      return time + (second - time.second());
    }
  }
}

}  // namespace waybill::broker
