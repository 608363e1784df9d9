#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "outbox/row.h"
#include "waybill/sql.h"

namespace waybill::outbox {

/// The most rows that one statement reads or changes.
inline constexpr std::size_t batch_rows = 2'000;
/// A batch ends with the row that takes it past this.
inline constexpr std::size_t batch_bytes = std::size_t{32} << 20;

/// Every statement that the relay runs on `waybill_outbox`. Each call throws `sql::Error`.
///
/// Reads keep no cursor. Each starts from the lowest pending id, in one snapshot, so it finds a
/// row that committed late, and never sees a row without the earlier committed rows of its key.
class PendingRows {
 public:
  struct Batch {
    std::vector<PendingRow> rows;
    /// Whether a limit cut it short.
    bool more = false;
  };

  /// Changes the session's settings, and checks that the table may be read and written.
  explicit PendingRows(sql::Connection& database);

  /// Whether commits of new rows notify this session, where the database can.
  void listen(bool wanted);

  /// Rows without a `deliver_at`, in id order, except those behind a row that awaits its next try.
  /// `skip` is sorted.
  Batch read_ordered(std::span<const std::int64_t> skip);

  /// Rows whose `deliver_at` has come, in due order.
  Batch read_due(std::span<const std::int64_t> skip);

  /// Makes rows readable again whose next try has come. True if there may be more.
  bool end_waits();

  void mark_sent(std::span<const RowName> rows);
  void mark_failed(std::span<const Failure> failures, std::chrono::milliseconds retry_after);

  /// Deletes some of the rows sent longer ago than `keep`. True if there may be more.
  bool purge(std::chrono::milliseconds keep);

 private:
  Batch read(std::string_view key, std::string_view condition, std::span<const std::int64_t> skip);
  void load_body(PendingRow& row);
  void drop_rows_being_deleted(std::vector<PendingRow>& rows);
  void spend_try(std::span<const Failure> failures, std::chrono::milliseconds retry_after);
  void update(std::string_view assignments, std::string_view condition,
              std::span<const RowName> rows, std::vector<sql::Param> params = {});
  std::vector<std::int64_t> select_ids(const std::string& query);
  [[nodiscard]] std::string table(std::string_view alias, std::string_view index = {}) const;

  sql::Connection& database_;
  sql::Dialect dialect_;
};

}  // namespace waybill::outbox
