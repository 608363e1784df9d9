#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "broker/history/sampler.h"

namespace waybill::session {

/// Counts, with how much each has grown within the sampler's span. `Figure` is an enumeration that
/// ends with `kinds`.
///
/// The first count in each second notes where all stood. So a rate does not depend on who asks or
/// when, and counts that never change take no memory and no time.
template <typename Figure>
class RecentCounts {
 public:
  struct Values {
    std::array<std::uint64_t, static_cast<std::size_t>(Figure::kinds)> each{};

    [[nodiscard]] std::uint64_t operator[](Figure figure) const {
      return each[static_cast<std::size_t>(figure)];
    }
    Values& operator+=(const Values& other) {
      std::ranges::transform(each, other.each, each.begin(), std::plus());
      return *this;
    }
  };

  struct Reading {
    Values totals;
    Values recent;

    Reading& operator+=(const Reading& other) {
      totals += other.totals;
      recent += other.recent;
      return *this;
    }
  };

  explicit RecentCounts(const broker::Sampler& sampler) : sampler_(sampler) {}

  void add(Figure figure, std::uint64_t count = 1) {
    if (second_ != sampler_.second()) [[unlikely]] {
      start_second();
    }
    record_->totals.each[static_cast<std::size_t>(figure)] += count;
  }

  /// Takes over the counts and the past of one that is about to end.
  void absorb(RecentCounts& other) {
    if (!other.record_) return;
    start_second();
    other.start_second();
    record_->totals += other.record_->totals;
    for (broker::Second at = 0; at < kStarts; ++at) start_of(at) += other.start_of(at);
  }

  [[nodiscard]] Reading read() const {
    if (!record_) return {};
    Reading reading{record_->totals};
    if (const broker::Second from = sampler_.second() - broker::kRateSeconds; from <= second_) {
      std::ranges::transform(reading.totals.each, start_of(from).each, reading.recent.each.begin(),
                             std::minus());
    }
    return reading;
  }

 private:
  static constexpr broker::Second kStarts = broker::kRateSeconds + 1;

  struct Record {
    Values totals;
    std::array<Values, kStarts> starts;  ///< The totals as each second up to `second_` began.
  };

  [[nodiscard]] Values& start_of(broker::Second second) const {
    // A test clock may start at 0, so that the seconds before it are negative.
    return record_->starts[static_cast<std::size_t>((second + kStarts) % kStarts)];
  }

  [[gnu::noinline]] void start_second() {
    if (!record_) record_ = std::make_unique<Record>();
    const broker::Second now = sampler_.second();
    for (auto second = std::max(second_, now - kStarts) + 1; second <= now; ++second) {
      start_of(second) = record_->totals;
    }
    second_ = now;
  }

  const broker::Sampler& sampler_;
  broker::Second second_ = -kStarts;  ///< That of the last count.
  std::unique_ptr<Record> record_;
};

enum class Counted : std::uint8_t {
  published,
  confirmed,
  returned,  ///< These two were unroutable.
  dropped,
  pushed,
  pushed_no_ack,
  got,
  got_no_ack,
  got_nothing,
  redelivered,
  acked,
  kinds,
};
using MessageCounts = RecentCounts<Counted>;

enum class Octets : std::uint8_t { received, sent, kinds };
using OctetCounts = RecentCounts<Octets>;

}  // namespace waybill::session
