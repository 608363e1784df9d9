#pragma once

#include <cstdint>

#include "broker/keys.h"

namespace waybill::broker {

/// A dedupe key with a window, or a publish id.
struct WindowKey {
  /// Stored on disk by number.
  enum class State : std::uint32_t {
    known = 0,
    forgotten = 1,  ///< It cancels the keys with that hash before it.
    partly = 2,     ///< See `Known::partly`.
  };

  WallTime until;
  Duration span{};  ///< Its own, since a policy may change the queue's. It is 0 from 0.1.0.
  State state = State::known;

  [[nodiscard]] WallTime accepted_at() const { return until - span; }

  /// Whether it is one that is known or forgotten. Other timed keys have more in that word.
  [[nodiscard]] static bool is_settled(const store::TimedKey& key) {
    return (key.value[1] & ~(1ULL << 32U)) == 0;
  }
  [[nodiscard]] static WindowKey from(const store::TimedKey& key) {
    return {key.until, Duration(key.value[0]), static_cast<State>(key.value[1] >> 32U)};
  }
  [[nodiscard]] store::TimedKey under(KeyHash hash, store::Owner owner) const {
    return {hash,
            until,
            {static_cast<std::uint64_t>(span.count()), static_cast<std::uint64_t>(state) << 32U},
            owner};
  }
};

}  // namespace waybill::broker
