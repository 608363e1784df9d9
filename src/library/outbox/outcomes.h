#pragma once

#include <chrono>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "library/outbox/row.h"
#include "library/outbox/table.h"

namespace waybill::outbox {

/// Writes down what became of rows, and in time forgets the sent ones. Any call may be repeated
/// after an outage. Each throws `sql::Error`.
class Outcomes {
 public:
  explicit Outcomes(sql::Connection& database) : table_(database) {}

  /// These two leave out the rows that others have locked, and add them to `skipped`.
  void mark_sent(std::span<const RowName> rows);
  void mark_failed(std::span<const Failure> failures, std::chrono::milliseconds retry_after);

  [[nodiscard]] const std::set<std::int64_t>& skipped() const { return skipped_; }

  /// Deletes some of the rows sent longer ago than `keep`. True if there may be more.
  bool purge(std::chrono::milliseconds keep);

 private:
  void spend_try(std::span<const Failure> failures, std::chrono::milliseconds retry_after);
  void update(std::string_view assignments, std::string_view condition,
              std::span<const RowName> rows, std::vector<sql::Param> assigned = {});

  OutboxTable table_;
  std::set<std::int64_t> skipped_;
};

}  // namespace waybill::outbox
