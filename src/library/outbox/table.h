#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "waybill/sql.h"

namespace waybill::outbox {

/// The most rows that one statement reads or changes.
inline constexpr std::size_t kBatchRows = 2'000;

/// The pieces that statements on `waybill_outbox` are made of, in one connection's dialect. They
/// call the row `o`. Each call that runs a statement throws `sql::Error`.
class OutboxTable {
 public:
  /// These repeat the partial index's own condition, without which SQLite would not use it.
  static constexpr std::string_view kIsFailed = "o.status <> 'pending' AND o.status = 'failed'";
  static constexpr std::string_view kIsSent = "o.status <> 'pending' AND o.status = 'sent'";
  static constexpr std::string_view kIsReady = "o.status = 'pending' AND o.next_try_at IS NULL";
  /// The pending index's own order, so that no database sorts.
  static constexpr std::string_view kPendingOrder = "ORDER BY o.next_try_at, o.deliver_at, o.id";
  /// Says `pending` in a way that cannot draw a planner away from the primary key.
  static constexpr std::string_view kIsUnsettled = "o.status NOT IN ('sent', 'failed')";

  /// What a change does about a row that another transaction has locked. A relay skips it and comes
  /// back later, because waiting would stop every other row.
  enum class Locked : std::uint8_t { skip, wait };

  explicit OutboxTable(sql::Connection& database, Locked locked = Locked::skip)
      : database_(database), locked_(locked) {}

  [[nodiscard]] sql::Dialect dialect() const { return database_.dialect(); }
  [[nodiscard]] sql::Connection& database() const { return database_; }

  /// The table, pinned to an index (by default the primary key) where that can be said.
  [[nodiscard]] std::string by(std::string_view index = {}, std::string_view alias = "o") const;

  /// What the row is ordered by, cut to a length that every index takes. NULL if nothing is.
  [[nodiscard]] std::string ordering_key() const;

  /// A key leaves the database as bytes, and comes back through `key_param` as `sql::Bytes`,
  /// because the cut may have split a character.
  [[nodiscard]] std::string key_bytes(std::string_view key) const;
  [[nodiscard]] std::string_view key_param() const;

  /// A condition on ids, of which there is at least one.
  [[nodiscard]] std::string id_among(std::span<const std::int64_t> ids) const;

  /// The first column of a query's rows, sorted.
  [[nodiscard]] std::vector<std::int64_t> select_ids(
      const std::string& query, const std::vector<sql::Param>& params = {}) const;

  /// 0 if the table is empty.
  [[nodiscard]] std::int64_t last_id() const;

  /// Those of `ids` that meet `condition` and that no other transaction has locked, sorted.
  [[nodiscard]] std::vector<std::int64_t> unlocked(std::span<const std::int64_t> ids,
                                                   std::string_view condition = "1 = 1") const;

  /// Change those of `ids` that meet `condition`, a batch at a time, and return how many did.
  std::int64_t update(std::span<const std::int64_t> ids, std::string_view assignments,
                      std::string_view condition, const std::vector<sql::Param>& params = {}) const;
  std::int64_t remove(std::span<const std::int64_t> ids, std::string_view status) const;

 private:
  [[nodiscard]] std::string select_unlocked(std::span<const std::int64_t> ids,
                                            std::string_view condition) const;
  /// A condition on those of `ids` that a change is to touch.
  [[nodiscard]] std::string targets(std::span<const std::int64_t> ids) const;
  std::int64_t run_on(std::span<const std::int64_t> ids, std::string_view action,
                      std::string_view condition, const std::vector<sql::Param>& params = {}) const;

  sql::Connection& database_;
  Locked locked_;
};

template <typename T, typename Action>
void in_pieces(std::span<const T> items, std::size_t size, Action action) {
  for (std::size_t start = 0; start < items.size(); start += size) {
    action(items.subspan(start, std::min(size, items.size() - start)));
  }
}

}  // namespace waybill::outbox
