#pragma once

#include <algorithm>
#include <cstdint>

#include "store/log.h"
#include "store/scratch.h"

namespace waybill::store {

/// How far the disk is behind what has been asked of it.
class Congestion {
 public:
  Congestion(const Options& options, const Log& log, const Scratch& scratch)
      : options_(options), log_(log), scratch_(scratch) {}

  /// Whether it is behind by more than `factor` times what is normal.
  [[nodiscard]] bool exceeds(std::uint64_t factor) const {
    return log_.congested(factor) || maintenance_behind_ >= factor ||
           scratch_.blocks().memory_bytes() >
               ((1 + factor) * options_.scratch_bytes) + Blocks::kBlockBytes;
  }
  /// The memory of messages that will leave it as soon as the disk has taken them.
  [[nodiscard]] std::uint64_t bytes_in_transit() const {
    const std::uint64_t scratch = scratch_.blocks().memory_bytes();
    const bool synced = log_.synced() == log_.end().offset;
    return (synced ? 0 : log_.blocks().memory_bytes()) + scratch -
           std::min(scratch, options_.scratch_bytes);
  }
  /// What is bound for the disk, and may not have taken its space there yet.
  [[nodiscard]] std::uint64_t unwritten_bytes() const {
    const std::uint64_t scratch = scratch_.blocks().memory_bytes();
    return log_.unsynced_bytes() + scratch -
           std::min(scratch, options_.scratch_bytes + Blocks::kBlockBytes);
  }
  /// The bytes of all messages and rows that have been added since the start.
  [[nodiscard]] std::uint64_t load() const { return load_; }

 private:
  friend class Store;

  const Options& options_;
  const Log& log_;
  const Scratch& scratch_;
  std::uint64_t maintenance_behind_ = 0;
  std::uint64_t load_ = 0;
};

/// Makes back-pressure fall on its cause. Each source of messages has one of these. While the disk
/// is behind, a source that has added much waits, and one that has added little goes on. At twice
/// that, all wait.
class Throttle {
 public:
  explicit Throttle(const Congestion& congestion) : congestion_(congestion) {}

  /// Ask before adding messages, and call `charge` afterwards. `uptime` is never set back.
  [[nodiscard]] bool admits(Duration uptime) {
    load_before_ = congestion_.load();
    return !congestion_.exceeds(1) || has_allowance(uptime);
  }
  /// For a message that is added some time after it was admitted.
  void start() { load_before_ = congestion_.load(); }
  /// Returns the bytes that have been added since `admits` or `start`.
  std::uint64_t charge() {
    const std::uint64_t added =
        congestion_.load() - std::exchange(load_before_, congestion_.load());
    spent_ += added;
    return added;
  }

 private:
  static constexpr std::uint64_t kBurstBytes = 64U << 10U;
  static constexpr std::uint64_t kBytesPerMillisecond = 256;
  /// What a source added before the disk fell behind counts for about a second.
  static constexpr std::uint64_t kSpentMax = kBurstBytes + (1000 * kBytesPerMillisecond);

  [[nodiscard, gnu::noinline]] bool has_allowance(Duration uptime) {
    const auto earned =
        static_cast<std::uint64_t>((uptime - std::exchange(asked_at_, uptime)).count()) *
        kBytesPerMillisecond / 1000;
    spent_ = std::min(spent_ - std::min(spent_, earned), kSpentMax);
    return spent_ < kBurstBytes && !congestion_.exceeds(2);
  }

  const Congestion& congestion_;
  std::uint64_t load_before_ = 0;
  std::uint64_t spent_ = 0;
  Duration asked_at_{};
};

}  // namespace waybill::store
