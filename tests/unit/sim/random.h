#pragma once

#include <cstdint>
#include <cstdlib>
#include <iterator>

namespace waybill::sim {

/// SplitMix64: a seed gives the same run with every compiler and library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t below(std::uint64_t end) { return next() % end; }
  std::uint64_t between(std::uint64_t first, std::uint64_t last) {
    return first + below(last - first + 1);
  }
  bool percent(std::uint64_t chance) { return below(100) < chance; }

  template <typename Range>
  auto& pick(Range& range) {
    return *std::next(std::begin(range), static_cast<std::ptrdiff_t>(below(std::size(range))));
  }

 private:
  std::uint64_t state_;
};

/// Sanitizers make a run several times slower, so by default they get this fraction of the runs.
#ifdef __SANITIZE_ADDRESS__
inline constexpr std::uint64_t kThinning = 5;
#else
inline constexpr std::uint64_t kThinning = 1;
#endif

struct Seeds {
  std::uint64_t first = 1;
  std::uint64_t end = 1;
};

/// The seeds that a test runs: `usual` of them from 1, unless WAYBILL_SEEDS gives another number
/// or WAYBILL_FIRST_SEED another start.
inline Seeds seeds(std::uint64_t usual) {
  const auto setting = [](const char* name, std::uint64_t fallback) {
    const char* text = std::getenv(name);
    return text == nullptr ? fallback : std::strtoull(text, nullptr, 10);
  };
  const auto first = setting("WAYBILL_FIRST_SEED", 1);
  return {first, first + setting("WAYBILL_SEEDS", (usual + kThinning - 1) / kThinning)};
}

}  // namespace waybill::sim
