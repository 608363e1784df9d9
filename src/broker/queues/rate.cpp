#include "broker/queues/rate.h"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "base/units.h"

namespace waybill::broker {

std::optional<Rate> Rate::parse(std::string_view text) {
  constexpr std::uint64_t kCountMax = 1'000'000'000;
  const auto is_letter = [](unsigned char letter) { return std::isalpha(letter) != 0; };
  Rate rate;
  const auto [slash, error] = std::from_chars(text.begin(), text.end(), rate.count);
  const std::string_view rest(slash, text.end());
  // Without a unit, "5/10" could mean anything.
  if (error != std::errc{} || !rest.starts_with('/') || !is_letter(rest.back()))
    return std::nullopt;
  const auto span =
      parse_duration(fmt::format("{}{}", is_letter(rest[1]) ? "1" : "", rest.substr(1)));
  if (!span || span->count() == 0 || *span > floor<std::chrono::milliseconds>(kLongestDelay) ||
      rate.count == 0 || rate.count > kCountMax) {
    return std::nullopt;
  }
  rate.span = *span;
  return rate;
}

}  // namespace waybill::broker
