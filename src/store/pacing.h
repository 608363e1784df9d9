#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "store/commit_delay.h"
#include "store/log.h"
#include "store/options.h"
#include "store/workers.h"

namespace waybill::store {

/// Says when the open batch should go to the disk. One that somebody waits for goes as soon as the
/// disk is free, but for the `CommitDelay`.
class Pacing {
 public:
  Pacing(const Log& log, const Workers& workers, const Options& options)
      : log_(log), workers_(workers), options_(options) {}

  /// `waiters` counts the publishes or requests whose clients may come back once they are answered.
  void request_sync(std::uint64_t waiters = 0) {
    requested_ = log_.end().offset;
    if (log_.open_bytes() > 0) delay_.add_waiters(waiters);
  }

  [[nodiscard]] Offset sync_requested() const { return requested_; }

  /// Call it while other stores have yet to sync what is sealed.
  void note_busy_mirrors(WallTime now) { mirrors_busy_at_ = now; }

  /// Never, while there is nothing to seal or a sync is under way.
  [[nodiscard]] WallTime seal_at(WallTime now) {
    if (syncing_bytes_ > 0 && log_.synced() == log_.sealed()) {
      delay_.on_synced(now, std::exchange(syncing_bytes_, 0),
                       floor<Duration>(workers_.last_sync_time()));
    }
    if (log_.open_bytes() == 0) return kNever;
    if (!open_since_ || *open_since_ > now) open_since_ = now;
    if (!log_.can_seal()) return kNever;
    if (log_.open_bytes() >= options_.unsynced_bytes / 16) return now;
    if (requested_ > log_.sealed()) return delay_.ends_at(now);
    return std::clamp(mirrors_busy_at_, *open_since_, *open_since_ + kMirrorsWaitMax) +
           std::clamp(4 * delay_.sync_time(), kUnrequestedWaitMin, kUnrequestedWaitMax);
  }

  /// Call it just before the log is sealed.
  void on_seal() {
    syncing_bytes_ = log_.open_bytes();
    open_since_.reset();
    delay_.on_seal();
  }

 private:
  /// So that a sync of mere acks is rarely what a publisher's sync has to queue behind.
  static constexpr Duration kUnrequestedWaitMin = std::chrono::milliseconds(2);
  static constexpr Duration kUnrequestedWaitMax = std::chrono::milliseconds(50);
  /// For the same reason, that wait starts only when the mirrors' disks are free too.
  static constexpr Duration kMirrorsWaitMax = std::chrono::milliseconds(18);

  const Log& log_;
  const Workers& workers_;
  const Options& options_;
  CommitDelay delay_;
  Offset requested_{};
  WallTime mirrors_busy_at_;
  std::optional<WallTime> open_since_;
  std::uint64_t syncing_bytes_ = 0;
};

}  // namespace waybill::store
