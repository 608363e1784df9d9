#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <string>

#include "library/outbox/table.h"

namespace waybill::outbox {

/// The id above which reads look for ready rows, or 0 if they look everywhere.
///
/// Sent rows leave dead entries in the pending index, which stay until a vacuum and for as long as
/// an older snapshot is open. The floor spares reads the walk over them. Does no I/O.
class Floor {
 public:
  [[nodiscard]] std::int64_t id() const { return id_; }

  /// The relay itself has made these rows ready.
  void reopen(std::span<const std::int64_t> ids) {
    for (const std::int64_t id : ids) {
      limit_ = std::min(limit_, std::max<std::int64_t>(id, 1) - 1);
    }
    id_ = std::min(id_, limit_);
  }

  /// Another relay may have made any row ready.
  void reset() { id_ = limit_ = 0; }

  /// A survey may not see the rows that are reopened while it runs, so they limit its result.
  void begin_survey() { limit_ = std::numeric_limits<std::int64_t>::max(); }
  void end_survey(std::int64_t found) { id_ = std::min(found, limit_); }

 private:
  std::int64_t id_ = 0;
  std::int64_t limit_ = 0;
};

/// Finds the floor: below every ready row, and below every row that an open transaction may yet
/// commit, which would otherwise be overtaken by its key's next row. Each call throws `sql::Error`.
class FloorSurvey {
 public:
  explicit FloorSurvey(sql::Connection& database);

  /// Walks the dead entries.
  [[nodiscard]] std::int64_t find();

 private:
  void close_past_writers(std::int64_t newest);
  /// `limit`, or the id just below the first ready row if that is lower.
  [[nodiscard]] std::int64_t below_ready_rows(std::int64_t limit) const;

  OutboxTable table_;
  /// No insert that is still open has an id up to this.
  std::int64_t closed_ = 0;
  /// The next value for that, if any, and the transactions that must end first.
  std::int64_t candidate_ = 0;
  std::set<std::string> writers_;
};

}  // namespace waybill::outbox
