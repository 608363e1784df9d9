#include "store/commit_delay.h"

#include <algorithm>
#include <utility>

namespace waybill::store {

void CommitDelay::on_synced(WallTime now, std::uint64_t bytes, Duration took) {
  // About what the disk, the core and the clients each spend on the batch's bytes. Where that
  // outweighs the sync, they gain more by working on different parts of a window at once.
  constexpr std::uint64_t kBytesPerMicrosecond = 400;
  const std::chrono::microseconds for_bytes(bytes / kBytesPerMicrosecond);
  const Duration fixed = std::max(took - for_bytes, took / 4);
  if (fixed < sync_time_) {
    sync_time_ -= (sync_time_ - fixed) / 4;
  } else {
    // One slow sync says little about the next.
    constexpr Duration kRiseMin = std::chrono::microseconds(200);
    sync_time_ += std::min(fixed - sync_time_, std::max(sync_time_, kRiseMin)) / 4;
  }
  synced_at_ = now;
  held_ = seen_ = open_;
  // A wait for a part of a quicker sync would take longer than that sync.
  constexpr std::chrono::microseconds kSyncMin{300};
  expected_ = pause_left_ == 0 && std::max(for_bytes, kSyncMin) < sync_time_ ? sealed_ : 0;
  if (pause_left_ > 0) --pause_left_;
}

WallTime CommitDelay::ends_at(WallTime now) {
  // The wall clock may have been set back.
  if (expected_ == 0 || returned() >= expected_ || now < synced_at_) return now;
  if (std::exchange(seen_, open_) != open_) seen_at_ = now;
  // The first has a round trip to make. Once they come, a pause means that no more will.
  const WallTime end =
      returned() == 0 ? latest_end() : std::min(latest_end(), seen_at_ + (sync_time_ / 4));
  has_delayed_ |= end > now;
  return end;
}

void CommitDelay::on_seal() {
  constexpr std::uint32_t kPauseMax = 64;
  if (std::exchange(has_delayed_, false)) {
    const bool paid = returned() >= expected_ - (expected_ / 8);
    pause_ = paid ? pause_ / 4 : std::min((2 * pause_) + 1, kPauseMax);
    pause_left_ = paid ? 0 : pause_ / 2;
  }
  sealed_ = std::exchange(open_, 0);
  held_ = expected_ = 0;
}

}  // namespace waybill::store
