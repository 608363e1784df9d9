#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "library/outbox/background_jobs.h"
#include "library/outbox/held_keys.h"
#include "library/outbox/lease.h"
#include "library/outbox/pending_rows.h"
#include "library/outbox/row_publisher.h"
#include "waybill/relay.h"

namespace waybill::outbox {

/// A relay's work until its next database error: when to read and what. All that can wait is left
/// to the `BackgroundJobs`.
///
/// For one thread. Each call throws `sql::Error`, after which the poller is over and a new one
/// carries on with the same publisher.
class Poller {
 public:
  /// `options` must outlive it.
  Poller(const sql::Source& database, const RelayOptions& options);

  /// Starts to write the publisher's report if that is due, and does not wait for it. Returns a
  /// report that has now been written and acknowledged, if there is one.
  std::optional<RowPublisher::Report> record(RowPublisher& publisher);

  /// Takes or keeps the lease, or gives it up if it is not `wanted`. Says whether it is held.
  bool hold_lease(bool wanted);

  /// Reads whatever is due into the publisher. Needs the lease.
  void feed(RowPublisher& publisher);

  [[nodiscard]] BackgroundJobs& background_jobs() { return background_jobs_; }
  [[nodiscard]] sql::Connection& database() const { return *database_; }

  /// Blocks until there may be something to do, for a tenth of a second at most.
  void wait(const RowPublisher::Load& load);

 private:
  using Clock = std::chrono::steady_clock;

  /// How far beyond the held rows in hand `read_past_held` looks.
  static constexpr std::int64_t kReachIdsMin = 1 << 13;
  static constexpr std::int64_t kReachIdsMax = 1 << 20;

  [[nodiscard]] bool has_room(const RowPublisher::Load& load) const;
  void read_timers(RowPublisher& publisher);
  void read_ordered(RowPublisher& publisher);
  void read_past_held(std::int64_t held_through, RowPublisher& publisher);
  /// False if that changed nothing, as when its rows are locked.
  bool hand_over(PendingRows::Batch batch, RowPublisher& publisher);

  std::unique_ptr<sql::Connection> database_;
  PendingRows rows_;
  HeldKeys held_keys_;
  Lease lease_;
  BackgroundJobs background_jobs_;
  /// Whether the next read is made without first asking if there is news.
  bool expects_rows_ = true;
  std::int64_t reach_ids_ = kReachIdsMin;
  Clock::time_point next_read_;
  Clock::time_point next_read_past_;
  Clock::time_point next_timers_;
  Clock::time_point last_row_;
};

}  // namespace waybill::outbox
