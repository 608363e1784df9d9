#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "library/outbox/floor.h"
#include "library/outbox/row.h"
#include "library/outbox/table.h"

namespace waybill::outbox {

/// Reads the rows that are ready to be published. Each call throws `sql::Error`.
///
/// Reads keep no cursor. Each starts from the `Floor`, in one snapshot, so it finds a
/// row that committed late, and never sees a row without the earlier committed rows of its key.
class PendingRows {
 public:
  struct Batch {
    std::vector<PendingRow> rows;
    /// The rows met that are behind a held key. They are met again until they are set aside.
    std::vector<std::int64_t> held_back;
    /// Those of `rows` that fill their lines, and must hold their keys before they are sent.
    std::vector<std::int64_t> line_ends;
    /// Whether a limit cut it short.
    bool more = false;

    [[nodiscard]] bool empty() const { return rows.empty() && held_back.empty(); }
  };

  /// What the relay already has of a key.
  using Lines = std::function<Line(const std::string& key)>;

  /// Checks that the table may be read and written. A batch ends with the row that takes it past
  /// `batch_bytes`.
  PendingRows(sql::Connection& database, std::size_t batch_bytes);

  [[nodiscard]] std::size_t batch_bytes() const { return batch_bytes_; }
  [[nodiscard]] Floor& floor() { return floor_; }

  /// A guess at whether `read_ordered` would find anything, cheap enough to poll with. It misses a
  /// row whose id is far below the latest one read. Here and below, `skip` is sorted.
  bool has_news(std::span<const std::int64_t> skip);

  /// Whether any row is ready or due.
  bool any_waiting();

  /// Rows without a `deliver_at`, in id order.
  Batch read_ordered(std::span<const std::int64_t> skip, const Lines& lines);

  /// The same up to `last_id`, but stepping over those that are held back, however many they are.
  Batch read_past_held(std::int64_t last_id, std::span<const std::int64_t> skip,
                       const Lines& lines);

  /// Rows whose `deliver_at` has come, in due order.
  Batch read_due(std::span<const std::int64_t> skip);

  /// Makes rows readable again whose next try has come. True if there may be more.
  bool end_waits();

 private:
  [[nodiscard]] std::string is_unread(std::span<const std::int64_t> skip) const;
  /// The rows are outside any ordering if there are no `lines`.
  Batch read(std::string_view condition, const Lines& lines);
  PendingRow take_row(sql::Row& source);
  sql::Result select_batch(std::string_view condition, bool ordered);
  [[nodiscard]] std::string batch_columns(std::string_view contents, bool ordered) const;
  void check_columns();
  sql::Result select(std::string_view columns, std::string_view condition, std::size_t limit);
  void load_content(PendingRow& row);
  void drop_rows_being_deleted(std::vector<PendingRow>& rows);
  std::vector<std::int64_t> ended_waits();

  OutboxTable table_;
  std::size_t batch_bytes_;
  std::size_t batch_rows_;
  Floor floor_;
  std::int64_t latest_id_ = 0;
};

}  // namespace waybill::outbox
