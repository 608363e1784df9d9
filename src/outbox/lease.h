#pragma once

#include <chrono>
#include <cstdint>

#include "waybill/sql.h"

namespace waybill::outbox {

/// The right to publish an outbox's rows, which one relay has at a time.
///
/// It passes on when its holder's session ends, or when it is not renewed, which covers a frozen
/// process and a vanished host. It only prevents repeats: a relay that acts on a lapsed lease can
/// neither lose a row nor put one ahead of its key's earlier rows.
class Lease {
 public:
  using Clock = std::chrono::steady_clock;

  /// Belongs to this one session, which must outlive it. Checks that the table may be written.
  explicit Lease(sql::Connection& database);

  /// Takes or renews the lease if it is time to, and says whether it is held.
  bool keep();
  void release();

  [[nodiscard]] bool held() const { return Clock::now() < held_until_; }

 private:
  bool claim();

  sql::Connection& database_;
  std::int64_t holder_;
  Clock::time_point held_until_;
  Clock::time_point next_claim_;
};

}  // namespace waybill::outbox
