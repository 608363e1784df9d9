#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "library/outbox/failed_rows.h"
#include "library/outbox/floor.h"
#include "library/outbox/held_keys.h"
#include "library/outbox/outcomes.h"

namespace waybill::outbox {

/// The tasks whose cost grows with the table, and which no delivery should wait for. Each rests in
/// proportion to the time that it took. For one thread at a time.
class Maintenance {
 public:
  using Clock = std::chrono::steady_clock;

  struct Findings {
    std::vector<std::string> freed_keys;
    std::optional<std::int64_t> floor;
  };

  Maintenance(sql::Connection& database, std::chrono::milliseconds keep_sent);

  [[nodiscard]] Clock::time_point next_due() const {
    return std::min({next_survey_, next_review_, next_sweep_, next_purge_});
  }

  /// Does the tasks that are due. Throws `sql::Error`.
  Findings work();

 private:
  std::vector<std::string> sweep();
  void purge();

  std::chrono::milliseconds keep_sent_;
  FloorSurvey floor_;
  FailedRows failed_rows_;
  HeldKeys held_keys_;
  Outcomes outcomes_;
  /// How many more times the sweep is to reach the last key before it slows down.
  int hurried_rounds_ = 0;
  Clock::time_point next_survey_;
  Clock::time_point next_review_;
  Clock::time_point next_sweep_;
  Clock::time_point next_purge_;
};

}  // namespace waybill::outbox
