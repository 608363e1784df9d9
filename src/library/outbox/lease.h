#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "library/outbox/presence.h"
#include "waybill/sql.h"

namespace waybill::outbox {

/// The right to publish an outbox's rows, which one relay has at a time.
///
/// It passes on when its holder is seen to be gone, or when it is not renewed, which covers a
/// frozen process and a vanished host. It only prevents repeats: a relay that acts on a lapsed
/// lease can neither lose a row nor put one ahead of its key's earlier rows.
///
/// On SQLite a write would lock the application out, so there a holder renews it only while it has
/// rows, and a live holder loses it only by leaving rows to wait.
class Lease {
 public:
  /// Belongs to this one session, which must outlive it. Checks that the table may be written.
  Lease(sql::Connection& database, std::function<bool()> rows_wait);

  /// Takes or keeps the lease if it is time to, and says whether it is held.
  bool keep();

  /// For a holder with rows in hand: renews it if it is time to, and says whether it is still held.
  bool renew();

  void release();

  [[nodiscard]] bool held() const { return held_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool claim();
  bool may_take(std::int64_t holder, bool expired);
  /// Makes it this relay's for a term, if the row meets `condition`.
  bool write(std::string_view condition);

  sql::Connection& database_;
  std::function<bool()> rows_wait_;
  Presence presence_;
  bool rests_when_idle_;
  bool held_ = false;
  bool seen_overdue_ = false;
  Clock::time_point next_claim_;
  Clock::time_point next_renewal_;
};

}  // namespace waybill::outbox
