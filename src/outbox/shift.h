#pragma once

#include <chrono>
#include <memory>

#include "outbox/courier.h"
#include "outbox/lease.h"
#include "outbox/pending_rows.h"
#include "waybill/relay.h"

namespace waybill::outbox {

/// A relay's work over one database session: when to read, record and purge.
///
/// For one thread. Each call throws `sql::Error`, after which the shift is over and a new one
/// carries on with the same courier.
class Shift {
 public:
  /// `options` must outlive it.
  Shift(std::unique_ptr<sql::Connection> database, const RelayOptions& options);

  /// Whether the courier's report is large, urgent or old enough to be written.
  [[nodiscard]] bool should_record(const Courier::Load& load) const;
  void record(const Courier::Report& report);

  /// Takes or keeps the lease, or gives it up if it is not `wanted`. Says whether it is held.
  bool hold_lease(bool wanted);

  /// Reads whatever is due into the courier, and purges. Needs the lease.
  void feed(Courier& courier);

  /// Blocks until there may be something to do, for a tenth of a second at most.
  void wait(const Courier::Load& load);

 private:
  using Clock = std::chrono::steady_clock;

  void purge();

  const RelayOptions& options_;
  std::unique_ptr<sql::Connection> database_;
  PendingRows rows_;
  Lease lease_;
  bool active_ = false;
  Clock::time_point next_read_;
  Clock::time_point next_timers_;
  Clock::time_point next_record_;
  Clock::time_point next_purge_;
  Clock::time_point last_row_;
};

}  // namespace waybill::outbox
