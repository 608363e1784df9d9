#pragma once

#include <cstdint>

#include "store/bytes.h"
#include "store/key_index.h"

namespace waybill::broker {

/// Numbers for ids and jitter, which a simulation can repeat from the seed.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  [[nodiscard]] std::uint64_t next() {
    return raw(store::hash_key(store::bytes_of(++draws_), seed_).high);
  }
  /// In [0, 1).
  [[nodiscard]] double chance() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
};

}  // namespace waybill::broker
