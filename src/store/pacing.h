#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "store/log.h"
#include "store/options.h"

namespace waybill::store {

/// Says when the open batch should go to the disk. One that somebody waits for goes as soon as the
/// disk is free, with one exception of microseconds.
class Pacing {
 public:
  Pacing(const Log& log, const Options& options) : log_(log), options_(options) {}

  void request_sync() {
    requested_ = log_.end().offset;
    requested_during_sync_ = log_.synced() != log_.sealed();
  }

  [[nodiscard]] Offset sync_requested() const { return requested_; }

  /// Call it while other stores have yet to sync what is sealed.
  void note_busy_mirrors(WallTime now) { mirrors_busy_at_ = now; }

  /// Never, while there is nothing to seal or a sync is under way.
  [[nodiscard]] WallTime seal_at(WallTime now) {
    if (log_.open_bytes() == 0) return kNever;
    if (!open_since_ || *open_since_ > now) open_since_ = now;
    if (!log_.can_seal()) return kNever;
    if (log_.open_bytes() >= options_.unsynced_bytes / 16) return now;
    if (requested_ <= log_.sealed()) {
      return std::clamp(mirrors_busy_at_, *open_since_, *open_since_ + kMirrorsWaitMax) +
             kUnrequestedWait;
    }

    // A publisher whose small window has split in two pays for two syncs a round. The half that has
    // just been confirmed is about to come back, and waiting for it joins the two again.
    if (!requested_during_sync_ || last_messages_ < kWindowMessagesMin ||
        log_.open_bytes() >= kSmallBatchBytes) {
      return now;
    }
    if (!free_since_ || *free_since_ > now) free_since_ = now;
    return *free_since_ + options_.join_wait;
  }

  void on_seal(MessageId next_id) {
    last_messages_ = next_id - std::exchange(next_id_, next_id);
    open_since_.reset();
    free_since_.reset();
  }

 private:
  /// So that a sync of mere acks is rarely what a publisher's sync has to queue behind.
  static constexpr Duration kUnrequestedWait = std::chrono::milliseconds(2);
  /// For the same reason, that wait starts only when the mirrors' disks are free too.
  static constexpr Duration kMirrorsWaitMax = std::chrono::milliseconds(18);
  static constexpr std::uint64_t kWindowMessagesMin = 8;
  static constexpr std::uint64_t kSmallBatchBytes = 16U << 10U;

  const Log& log_;
  const Options& options_;
  Offset requested_{};
  bool requested_during_sync_ = false;
  WallTime mirrors_busy_at_;
  std::optional<WallTime> open_since_;
  std::optional<WallTime> free_since_;
  MessageId next_id_{};
  std::uint64_t last_messages_ = 0;
};

}  // namespace waybill::store
