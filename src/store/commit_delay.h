#pragma once

#include <chrono>
#include <cstdint>

#include "store/types.h"

namespace waybill::store {

/// Holds a batch back for the publishers that the last sync has just confirmed.
///
/// Publishers that wait for confirms come straight back with more. If the next sync starts with the
/// first of them, the rest miss it, and each window pays for two. So it waits until as many have
/// come as were confirmed, for a part of the time that a sync takes. Where they do not come, it
/// tries less and less often. It does so only where the disk is slow.
class CommitDelay {
 public:
  /// Counts publishes and requests that wait for the open batch.
  void add_waiters(std::uint64_t count) { open_ += count; }

  /// The sync of a batch of `bytes` has ended, and kept the disk for `took`.
  void on_synced(WallTime now, std::uint64_t bytes, Duration took);

  /// When the open batch may go, if somebody waits for it.
  [[nodiscard]] WallTime ends_at(WallTime now);

  void on_seal();

  /// What a sync takes however small its batch is, which is what a delay can save.
  [[nodiscard]] Duration sync_time() const { return sync_time_; }

 private:
  [[nodiscard]] std::uint64_t returned() const { return open_ - held_; }
  [[nodiscard]] WallTime latest_end() const { return synced_at_ + (sync_time_ * 2 / 3); }

  Duration sync_time_{};
  std::uint64_t open_ = 0;
  std::uint64_t sealed_ = 0;
  std::uint64_t held_ = 0;      ///< Those of `open_` that came during the sync.
  std::uint64_t expected_ = 0;  ///< 0 if this batch is not delayed.
  std::uint64_t seen_ = 0;
  WallTime synced_at_;
  WallTime seen_at_;
  bool has_delayed_ = false;
  std::uint32_t pause_ = 0;  ///< In syncs: from a delay in vain to the next try.
  std::uint32_t pause_left_ = 0;
};

}  // namespace waybill::store
