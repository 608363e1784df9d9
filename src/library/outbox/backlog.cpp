// What an operator sees of the rows that are not sent, and does about the failed ones.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "library/outbox/table.h"
#include "library/sql/dialect.h"
#include "waybill/outbox.h"

namespace waybill::outbox {
namespace {

/// A borrowed MySQL connection may have an `sql_select_limit`, which only a LIMIT overrides.
constexpr std::string_view kNoLimit = "LIMIT 9223372036854775807";

/// The condition that row `o` has failed, and is among `ids` if there are any.
std::string is_chosen(const OutboxTable& table, std::span<const std::int64_t> ids) {
  return std::string(OutboxTable::kIsFailed) + (ids.empty() ? "" : " AND " + table.id_among(ids));
}

std::vector<std::int64_t> failed_ids(const OutboxTable& table, std::span<const std::int64_t> ids) {
  return table.select_ids(fmt::format("SELECT o.id FROM waybill_outbox AS o WHERE {} {}",
                                      is_chosen(table, ids), kNoLimit));
}

/// How many rows are pending for each key of those failed rows, whether or not a relay has met
/// them yet.
std::map<std::string, std::int64_t, std::less<>> count_held(
    const OutboxTable& table, std::span<const std::int64_t> ids = {}) {
  // Grouping both kinds together needs no join, which a planner can make quadratic.
  const sql::Result found = table.database().execute(fmt::format(
      "SELECT name, SUM(pending) FROM ("
      "SELECT {0} AS name, 1 AS pending FROM waybill_outbox AS o WHERE o.status = 'pending'"
      " UNION ALL SELECT {0}, 0 FROM waybill_outbox AS o WHERE {1}) AS unsent"
      " WHERE name IS NOT NULL GROUP BY name HAVING MIN(pending) = 0 AND MAX(pending) = 1 {2}",
      table.key_bytes(table.ordering_key()), is_chosen(table, ids), kNoLimit));
  std::map<std::string, std::int64_t, std::less<>> counts;
  for (const sql::Row& row : found.rows) {
    counts.emplace(row.text(0), row.integer(1));
  }
  return counts;
}

std::vector<sql::Row> select_details(const OutboxTable& table, std::span<const std::int64_t> ids,
                                     bool as_bytes) {
  const auto text = [&](const std::string& column) {
    return as_bytes ? table.key_bytes(column) : column;
  };
  return table.database()
      .execute(fmt::format("SELECT o.id, {}, {}, {}, o.tries, {}, {}, {}, {} FROM {} WHERE {} AND "
                           "{} ORDER BY o.id {}",
                           text("o.exchange"), text("o.routing_key"), text("o.message_id"),
                           text("o.last_error"), sql::ms_from_time(table.dialect(), "o.updated_at"),
                           text(table.ordering_key()), table.key_bytes(table.ordering_key()),
                           table.by(), table.id_among(ids), "COALESCE(o.status, '') = 'failed'",
                           kNoLimit))
      .rows;
}

/// Text with no UTF-8 form fails a whole read. Its row is found by halving, and read as bytes.
std::vector<sql::Row> read_details(const OutboxTable& table, std::span<const std::int64_t> ids) {
  std::vector<sql::Row> rows;
  for (std::size_t count = kBatchRows; !ids.empty();) {
    const auto some = ids.first(std::min(count, ids.size()));
    try {
      std::ranges::move(select_details(table, some, false), std::back_inserter(rows));
      count = std::min(2 * count, kBatchRows);
    } catch (const sql::Error& error) {
      if (error.kind() != sql::Error::Kind::statement || error.may_pass()) {
        throw;
      }
      if (some.size() > 1) {
        count = some.size() / 2;
        continue;
      }
      std::ranges::move(select_details(table, some, true), std::back_inserter(rows));
    }
    ids = ids.subspan(some.size());
  }
  return rows;
}

}  // namespace

std::vector<FailedRow> list_failed(sql::Connection& database,
                                   const std::vector<std::int64_t>& ids) {
  const OutboxTable table(database);
  const auto held = count_held(table, ids);
  std::vector<FailedRow> rows;
  for (const sql::Row& row : read_details(table, failed_ids(table, ids))) {
    const auto behind = held.find(row.text(8));
    rows.push_back({.id = row.integer(0),
                    .exchange = std::string(row.text(1)),
                    .routing_key = std::string(row.text(2)),
                    .message_id = std::string(row.text(3)),
                    .tries = static_cast<int>(row.integer(4)),
                    .reason = std::string(row.text(5)),
                    .failed_at = std::chrono::sys_time(std::chrono::milliseconds(row.integer(6))),
                    .ordering_key = std::string(row.text(7)),
                    .held = behind == held.end() ? 0 : behind->second});
  }
  return rows;
}

std::int64_t retry_failed(sql::Connection& database, const std::vector<std::int64_t>& ids) {
  const OutboxTable table(database, OutboxTable::Locked::wait);
  // The `held_key` keeps later rows back until a relay has found this one.
  return table.update(
      failed_ids(table, ids),
      fmt::format(
          "status = 'pending', tries = 0, next_try_at = NULL, held_key = {}, updated_at = {}",
          table.ordering_key(), sql::now(table.dialect())),
      "COALESCE(o.status, '') = 'failed'");
}

/// The relay releases the rows behind them, since it has to know where ready rows appear.
std::int64_t discard_failed(sql::Connection& database, const std::vector<std::int64_t>& ids) {
  const OutboxTable table(database, OutboxTable::Locked::wait);
  return table.remove(failed_ids(table, ids), "failed");
}

Backlog measure_backlog(sql::Connection& database) {
  const sql::Dialect dialect = database.dialect();
  const std::string now = sql::now(dialect);
  const sql::Result result = database.execute(fmt::format(
      "SELECT COUNT(*), COUNT(CASE WHEN deliver_at > {} THEN 1 END), {} - {},"
      " (SELECT COUNT(*) FROM waybill_outbox AS o WHERE {})"
      " FROM waybill_outbox WHERE status = 'pending'",
      now, sql::ms_from_time(dialect, now),
      sql::ms_from_time(
          dialect, "MIN(CASE WHEN deliver_at > created_at THEN deliver_at ELSE created_at END)"),
      OutboxTable::kIsFailed));
  const sql::Row& row = result.rows.at(0);
  Backlog backlog{
      .due = row.integer(0) - row.integer(1),
      .oldest_age = std::chrono::milliseconds(std::max<std::int64_t>(row.integer(2), 0)),
      .scheduled = row.integer(1),
      .failed = row.integer(3)};
  if (backlog.failed > 0) {
    for (const auto& [key, count] : count_held(OutboxTable(database))) {
      backlog.held += count;
      ++backlog.held_keys;
    }
  }
  return backlog;
}

}  // namespace waybill::outbox
