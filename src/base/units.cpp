#include "base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

namespace waybill {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t scale;
};

constexpr std::array<Unit, 6> kDurationUnits{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1'000}, {"ms", 1}, {"", 1}}};

constexpr std::array<Unit, 10> kByteUnits{{{"TiB", 1LL << 40},
                                           {"GiB", 1LL << 30},
                                           {"MiB", 1LL << 20},
                                           {"KiB", 1LL << 10},
                                           {"B", 1},
                                           {"", 1},
                                           {"TB", 1'000'000'000'000},
                                           {"GB", 1'000'000'000},
                                           {"MB", 1'000'000},
                                           {"KB", 1'000}}};

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

/// Reads DIGITS[.DIGITS][UNIT]; empty if it is anything else or does not fit in 63 bits.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  text = without_blanks(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view name = without_blanks(text.substr(number.size()));
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& u) { return same_letters(u.name, name); });

  const char* end = number.data() + number.size();
  std::int64_t whole = 0;
  double fraction = 0;
  auto read = std::from_chars(number.data(), end, whole);
  if (read.ec == std::errc() && read.ptr != end) {
    read = std::from_chars(read.ptr, end, fraction);
  }
  if (unit == units.end() || read.ec != std::errc() || read.ptr != end) {
    return std::nullopt;
  }

  const std::int64_t part = std::llround(fraction * static_cast<double>(unit->scale));
  std::int64_t total = 0;
  if (__builtin_mul_overflow(whole, unit->scale, &total) ||
      __builtin_add_overflow(total, part, &total)) {
    return std::nullopt;
  }
  return total;
}

/// Reads one quantity of time, or several that each have a unit.
std::optional<std::int64_t> parse_milliseconds(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  if (const auto alone = parse_quantity(text, kDurationUnits)) return alone;
  const auto named_units = std::span(kDurationUnits).first(kDurationUnits.size() - 1);
  std::int64_t total = 0;
  do {
    const std::size_t unit = text.find_first_not_of("0123456789. ");
    const std::string_view part = text.substr(0, text.find_first_of(kDigits, unit));
    const auto count = parse_quantity(part, named_units);
    if (!count || __builtin_add_overflow(total, *count, &total)) return std::nullopt;
    text.remove_prefix(part.size());
  } while (!text.empty());
  return total;
}

}  // namespace

Parsed<std::chrono::milliseconds> parse_duration(std::string_view text) {
  if (const auto count = parse_milliseconds(text)) {
    return std::chrono::milliseconds(*count);
  }
  return tl::unexpected(fmt::format(
      "'{}' is not a duration: expected a number with ms, s, m, h or d, such as 30s", text));
}

std::string format_duration(std::chrono::milliseconds duration) {
  if (duration.count() == 0) {
    return "0s";
  }
  const auto* unit = std::ranges::find_if(
      kDurationUnits, [&](const Unit& u) { return duration.count() % u.scale == 0; });
  return fmt::format("{}{}", duration.count() / unit->scale, unit->name);
}

Parsed<std::uint64_t> parse_bytes(std::string_view text) {
  if (const auto count = parse_quantity(text, kByteUnits)) {
    return static_cast<std::uint64_t>(*count);
  }
  return tl::unexpected(fmt::format(
      "'{}' is not a size: expected a number with B, KiB, MiB, GiB or TiB, such as 64MiB", text));
}

std::string format_bytes(std::uint64_t bytes) {
  const auto* unit = std::ranges::find_if(kByteUnits, [&](const Unit& u) {
    return u.scale == 1 || bytes >= static_cast<std::uint64_t>(u.scale);
  });
  const double count = static_cast<double>(bytes) / static_cast<double>(unit->scale);
  return fmt::format("{} {}", std::round(count * 10) / 10, unit->name);
}

}  // namespace waybill
