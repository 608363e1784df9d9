#pragma once

#include <cstddef>

namespace waybill::access {

/// A set of the numbers below 256. It does what `std::bitset` does, whose shifts take several times
/// as long.
class Positions {
 public:
  static constexpr std::size_t kCount = 256;

  Positions() = default;

  [[nodiscard]] static Positions only(std::size_t position) {
    const Half bit = Half{1} << (position % kHalf);
    return position < kHalf ? Positions(bit, 0) : Positions(0, bit);
  }

  /// The indexes in `items` of those that pass the test.
  [[nodiscard]] static Positions where(const auto& items, const auto& test) {
    Positions found;
    for (auto item = items.rbegin(); item != items.rend(); ++item) {
      found = found.up<1>() | Positions(test(*item), 0);
    }
    return found;
  }

  [[nodiscard]] bool any() const { return (low_ | high_) != 0; }

  template <std::size_t By>
  [[nodiscard]] Positions up() const {
    if constexpr (By == kHalf) {
      return {0, low_};
    } else {
      return {low_ << By, high_ << By | low_ >> (kHalf - By)};
    }
  }

  template <std::size_t By>
  [[nodiscard]] Positions down() const {
    if constexpr (By == kHalf) {
      return {high_, 0};
    } else {
      return {low_ >> By | high_ << (kHalf - By), high_ >> By};
    }
  }

  Positions operator~() const { return {~low_, ~high_}; }
  Positions operator&(const Positions& other) const {
    return {low_ & other.low_, high_ & other.high_};
  }
  Positions operator|(const Positions& other) const {
    return {low_ | other.low_, high_ | other.high_};
  }
  Positions operator^(const Positions& other) const {
    return {low_ ^ other.low_, high_ ^ other.high_};
  }
  Positions& operator&=(const Positions& other) { return *this = *this & other; }
  Positions& operator|=(const Positions& other) { return *this = *this | other; }

 private:
  using Half = unsigned __int128;
  static constexpr std::size_t kHalf = kCount / 2;

  Positions(Half low, Half high) : low_(low), high_(high) {}

  Half low_ = 0;
  Half high_ = 0;
};

}  // namespace waybill::access
