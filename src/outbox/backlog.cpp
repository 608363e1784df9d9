// What an operator sees of the rows that are not sent, and does about the failed ones.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "outbox/held_keys.h"
#include "outbox/table.h"
#include "sql/dialect.h"
#include "waybill/outbox.h"

namespace waybill::outbox {
namespace {

/// A borrowed MySQL connection may have an `sql_select_limit`, which only a LIMIT overrides.
constexpr std::string_view no_limit = "LIMIT 9223372036854775807";

/// The failed rows among `ids`, or all of them, in id order.
std::vector<sql::Row> select_failed(const OutboxTable& table, std::string_view columns,
                                    const std::vector<std::int64_t>& ids) {
  // The "+ 0" keeps planners from walking the whole primary key for its order.
  return table.database()
      .execute(fmt::format("SELECT {} FROM waybill_outbox AS o WHERE {}{} ORDER BY o.id + 0 {}",
                           columns, OutboxTable::is_failed,
                           ids.empty() ? "" : " AND " + table.id_among(ids), no_limit))
      .rows;
}

std::vector<std::int64_t> ids_of(const std::vector<sql::Row>& rows) {
  std::vector<std::int64_t> ids;
  for (const sql::Row& row : rows) {
    ids.push_back(row.integer(0));
  }
  return ids;
}

/// How many rows are pending for each key that has a failed row, whether or not a relay has met
/// them yet.
std::map<std::string, std::int64_t, std::less<>> count_held(const OutboxTable& table) {
  // The "IS TRUE" rules out a join, which stale statistics can make quadratic.
  const sql::Result found = table.database().execute(fmt::format(
      "SELECT {0}, COUNT(*) FROM waybill_outbox AS o WHERE o.status = 'pending' AND"
      " ({0} IN (SELECT {0} FROM waybill_outbox AS o WHERE {1})) IS TRUE GROUP BY 1 {2}",
      table.key_bytes(table.ordering_key()), OutboxTable::is_failed, no_limit));
  std::map<std::string, std::int64_t, std::less<>> counts;
  for (const sql::Row& row : found.rows) {
    counts.emplace(row.text(0), row.integer(1));
  }
  return counts;
}

}  // namespace

std::vector<FailedRow> list_failed(sql::Connection& database,
                                   const std::vector<std::int64_t>& ids) {
  const OutboxTable table(database);
  const std::string columns = fmt::format(
      "o.id, o.exchange, o.routing_key, o.message_id, o.tries, o.last_error, {0}, {1}, {2}",
      sql::ms_from_time(table.dialect(), "o.updated_at"), table.ordering_key(),
      table.key_bytes(table.ordering_key()));
  const auto held = count_held(table);
  std::vector<FailedRow> rows;
  for (const sql::Row& row : select_failed(table, columns, ids)) {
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
  const OutboxTable table(database);
  return table.update(ids_of(select_failed(table, "o.id", ids)),
                      "status = 'pending', tries = 0, next_try_at = NULL, updated_at = " +
                          sql::now(table.dialect()),
                      "COALESCE(o.status, '') = 'failed'");
}

std::int64_t discard_failed(sql::Connection& database, const std::vector<std::int64_t>& ids) {
  const OutboxTable table(database);
  const auto rows = select_failed(table, "o.id, " + table.key_bytes("o.held_key"), ids);
  const std::int64_t count = table.remove(ids_of(rows), "failed");
  HeldKeys held(database);
  std::set<std::string_view> keys;
  for (const sql::Row& row : rows) {
    if (!row.is_null(1) && keys.insert(row.text(1)).second) {
      held.note_freed(std::string(row.text(1)));
    }
  }
  while (held.release()) {
  }
  return count;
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
      OutboxTable::is_failed));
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
