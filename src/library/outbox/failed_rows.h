#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "library/outbox/table.h"

namespace waybill::outbox {

/// Follows what others do to failed rows: they may add, edit, retry or delete one at any time.
/// A failed row is *marked* if its `held_key` is its ordering key. Each call throws `sql::Error`.
class FailedRows {
 public:
  explicit FailedRows(sql::Connection& database) : table_(database) {}

  /// Reads every failed row, and marks those that are not. True if a key may have been freed since
  /// the last call.
  bool review();

  /// The lowest id of each key that has an unmarked row. To be cheap enough for every read, it
  /// looks only at the most recently updated rows.
  [[nodiscard]] std::map<std::string, std::int64_t, std::less<>> newly_unmarked() const;

 private:
  [[nodiscard]] std::string is_unmarked() const;

  OutboxTable table_;
  /// Of the rows that the last review saw.
  std::int64_t last_id_ = 0;
  std::int64_t checksum_ = -1;
};

}  // namespace waybill::outbox
