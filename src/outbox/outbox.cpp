#include "waybill/outbox.h"

#include <fmt/format.h>

#include <algorithm>

#include "outbox/json_columns.h"
#include "sql/dialect.h"

namespace waybill::outbox {
namespace {

sql::Param null_if_empty(std::string_view text) {
  return text.empty() ? sql::Param(nullptr) : sql::Param(text);
}

sql::Param epoch_ms(std::optional<std::chrono::system_clock::time_point> time) {
  if (!time) {
    return nullptr;
  }
  return std::chrono::ceil<std::chrono::milliseconds>(time->time_since_epoch()).count();
}

/// Repeats the partial index's own condition, without which SQLite would read the sent rows.
std::string failed_among(const std::vector<std::int64_t>& ids) {
  const std::string failed = "status <> 'pending' AND status = 'failed'";
  return ids.empty() ? failed : fmt::format("{} AND id IN ({})", failed, fmt::join(ids, ","));
}

}  // namespace

std::int64_t add(sql::Connection& database, const Message& message, const AddOptions& options) {
  const bool returns_id = database.dialect() != sql::Dialect::mysql;
  const sql::Result inserted = database.execute(
      fmt::format(
          "INSERT INTO waybill_outbox (exchange, routing_key, body, message_id, content_type,"
          " headers, properties, ordering_key, deliver_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, {}){}",
          sql::time_from_ms(database.dialect(), "?"), returns_id ? " RETURNING id" : ""),
      {message.exchange, message.routing_key, sql::Bytes{message.body},
       message.message_id.empty() ? unique_id() : message.message_id,
       null_if_empty(message.content_type), null_if_empty(write_headers(message)),
       null_if_empty(write_properties(message)), null_if_empty(options.ordering_key),
       epoch_ms(options.deliver_at)});
  return (returns_id ? inserted : database.execute("SELECT LAST_INSERT_ID()"))
      .rows.at(0)
      .integer(0);
}

bool cancel(sql::Connection& database, std::int64_t id) {
  const std::string statement = fmt::format(
      "DELETE FROM waybill_outbox WHERE id = ? AND deliver_at > {}", sql::now(database.dialect()));
  return database.execute(statement, {id}).affected > 0;
}

std::vector<FailedRow> list_failed(sql::Connection& database,
                                   const std::vector<std::int64_t>& ids) {
  // The "+ 0" keeps planners from walking the whole primary key for its order.
  const sql::Result found = database.execute(
      fmt::format("SELECT id, exchange, routing_key, message_id, tries, last_error, {}"
                  " FROM waybill_outbox WHERE {} ORDER BY id + 0",
                  sql::ms_from_time(database.dialect(), "updated_at"), failed_among(ids)));
  std::vector<FailedRow> rows;
  for (const sql::Row& row : found.rows) {
    rows.push_back({.id = row.integer(0),
                    .exchange = std::string(row.text(1)),
                    .routing_key = std::string(row.text(2)),
                    .message_id = std::string(row.text(3)),
                    .tries = static_cast<int>(row.integer(4)),
                    .reason = std::string(row.text(5)),
                    .failed_at = std::chrono::sys_time(std::chrono::milliseconds(row.integer(6)))});
  }
  return rows;
}

std::int64_t retry_failed(sql::Connection& database, const std::vector<std::int64_t>& ids) {
  const std::string statement = fmt::format(
      "UPDATE waybill_outbox SET status = 'pending', tries = 0, next_try_at = NULL, updated_at = {}"
      " WHERE {}",
      sql::now(database.dialect()), failed_among(ids));
  return database.execute(statement).affected;
}

Backlog measure_backlog(sql::Connection& database) {
  const sql::Dialect dialect = database.dialect();
  const std::string now = sql::now(dialect);
  const sql::Result result = database.execute(fmt::format(
      "SELECT COUNT(*), COUNT(CASE WHEN deliver_at > {} THEN 1 END), {} - {},"
      " (SELECT COUNT(*) FROM waybill_outbox WHERE {})"
      " FROM waybill_outbox WHERE status = 'pending'",
      now, sql::ms_from_time(dialect, now),
      sql::ms_from_time(
          dialect, "MIN(CASE WHEN deliver_at > created_at THEN deliver_at ELSE created_at END)"),
      failed_among({})));
  const sql::Row& row = result.rows.at(0);
  return {.due = row.integer(0) - row.integer(1),
          .oldest_age = std::chrono::milliseconds(std::max<std::int64_t>(row.integer(2), 0)),
          .scheduled = row.integer(1),
          .failed = row.integer(3)};
}

}  // namespace waybill::outbox
