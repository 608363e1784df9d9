#pragma once

#include <array>
#include <cstdint>

#include "broker/types.h"

namespace waybill::broker {

/// What has a rate and a history. The commonest come first, which makes a `Timeline` shorter.
enum class Figure : std::uint8_t {
  published,
  pushed,
  acked,
  ready,
  unacked,
  pushed_no_ack,
  redelivered,
  got,
  got_no_ack,
  taken_in,
  routed_on,
};
inline constexpr std::size_t kFigures = static_cast<std::size_t>(Figure::routed_on) + 1;

/// Every figure at one moment, or how much each has changed.
struct Reading {
  std::array<std::int64_t, kFigures> values{};

  /// Without `ready` and `unacked`.
  [[nodiscard]] static Reading of(const Counters& counters);
  [[nodiscard]] static Reading of(const Holder& holder);

  [[nodiscard]] std::int64_t& operator[](Figure figure) {
    return values[static_cast<std::size_t>(figure)];
  }
  [[nodiscard]] std::int64_t operator[](Figure figure) const {
    return values[static_cast<std::size_t>(figure)];
  }
  /// Only `ready` and `unacked`.
  [[nodiscard]] Reading lengths() const;

  Reading& operator+=(const Reading& other) {
    for (std::size_t at = 0; at < kFigures; ++at) values[at] += other.values[at];
    return *this;
  }
  Reading& operator-=(const Reading& other) {
    for (std::size_t at = 0; at < kFigures; ++at) values[at] -= other.values[at];
    return *this;
  }
  [[nodiscard]] friend Reading operator+(Reading left, const Reading& right) {
    return left += right;
  }
  [[nodiscard]] friend Reading operator-(Reading left, const Reading& right) {
    return left -= right;
  }
  [[nodiscard]] bool operator==(const Reading&) const = default;
};

}  // namespace waybill::broker
