#include "library/checker/ledger.h"

#include <fmt/core.h>

#include "library/checker/stored_name.h"
#include "library/sql/dialect.h"
#include "library/sql/schema.h"

namespace waybill::checks {
namespace {

constexpr sql::Spellings kLedgerTable{
    R"(CREATE TABLE IF NOT EXISTS waybill_checks (
  message_id text PRIMARY KEY, status text NOT NULL, reason text,
  reply_to text, check_every_ms bigint, updated_at timestamptz))",
    // VARBINARY, because MySQL's text comparisons ignore case and trailing spaces.
    R"(CREATE TABLE IF NOT EXISTS waybill_checks (
  message_id VARBINARY(255) PRIMARY KEY, status VARCHAR(16) NOT NULL, reason TEXT,
  reply_to VARBINARY(255), check_every_ms BIGINT, updated_at DATETIME(3),
  KEY waybill_checks_status (status)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4)",
    R"(CREATE TABLE IF NOT EXISTS waybill_checks (
  message_id TEXT PRIMARY KEY, status TEXT NOT NULL, reason TEXT,
  reply_to TEXT, check_every_ms INTEGER, updated_at INTEGER))"};

/// Returns whether the row is new.
bool add_row(sql::Connection& database, const StoredName& id, std::string_view status,
             sql::Param reason) {
  const std::string row =
      fmt::format("waybill_checks (message_id, status, reason, updated_at) VALUES (?, ?, ?, {})",
                  sql::now(database.dialect()));
  const std::string insert = sql::insert_if_absent(database.dialect(), row);
  return database.execute(insert, {id.param(), status, reason}).affected > 0;
}

/// `rest` is "column = ? WHERE …".
std::string update_of(const sql::Connection& database, std::string_view rest) {
  return fmt::format("UPDATE waybill_checks SET updated_at = {}, {}", sql::now(database.dialect()),
                     rest);
}

/// Runs a query that ends in a condition, for each of `ids` or else for every row.
std::vector<sql::Row> select_for(sql::Connection& database, const std::string& query,
                                 const std::vector<std::string>& ids) {
  if (ids.empty()) {
    return database.execute(query).rows;
  }
  std::vector<sql::Row> all;
  for (const std::string& id : ids) {
    const sql::Result one =
        database.execute(query + " AND message_id = ?", {StoredName(database, id).param()});
    all.insert(all.end(), one.rows.begin(), one.rows.end());
  }
  return all;
}

Check check_in(sql::Dialect dialect, const sql::Row& row) {
  return {StoredName::read(dialect, row.text(0)), StoredName::read(dialect, row.text(1)),
          std::chrono::milliseconds(row.integer(2))};
}

}  // namespace

void create_ledger(sql::Connection& database) {
  std::vector<std::string> statements{std::string(kLedgerTable.in(database.dialect()))};
  if (database.dialect() != sql::Dialect::mysql) {
    statements.emplace_back(
        "CREATE INDEX IF NOT EXISTS waybill_checks_status ON waybill_checks (status)");
  }
  sql::create_schema(database, statements);
}

bool is_done(sql::Connection& database, std::string_view message_id) {
  const char* query = "SELECT 1 FROM waybill_checks WHERE message_id = ? AND status = 'done'";
  return !database.execute(query, {StoredName(database, message_id).param()}).rows.empty();
}

void record_receipt(sql::Connection& database, std::string_view message_id, bool done) {
  const std::string_view status = done ? "done" : "failed";
  const sql::Param reason = done ? sql::Param(nullptr) : "the consumer reported a failure";
  const StoredName id(database, message_id);
  if (!add_row(database, id, status, reason)) {
    // A late failure must not undo a person's retry.
    const std::string change =
        fmt::format("status = ?, reason = ? WHERE message_id = ? AND status {}",
                    done ? "<> 'done'" : "= 'pending'");
    database.execute(update_of(database, change), {status, reason, id.param()});
  }
}

void give_up(sql::Connection& database, const Check& check, std::string_view reason) {
  const StoredName id(database, check.message_id);
  const StoredName reply_to(database, check.reply_to);
  add_row(database, id, "failed", reason);
  database.execute(update_of(database,
                             "status = 'failed', reason = ?, reply_to = ?, check_every_ms = ? "
                             "WHERE message_id = ? AND status <> 'done'"),
                   {reason, reply_to.param(), std::int64_t{check.every.count()}, id.param()});
}

std::vector<FailedCheck> list_failed(sql::Connection& database,
                                     const std::vector<std::string>& ids) {
  const std::string query = fmt::format(
      "SELECT message_id, reply_to, check_every_ms, reason, {} FROM waybill_checks "
      "WHERE status = 'failed'{}",
      sql::ms_from_time(database.dialect(), "updated_at"),
      ids.empty() ? " ORDER BY updated_at, message_id" : "");
  std::vector<FailedCheck> failed;
  for (const sql::Row& row : select_for(database, query, ids)) {
    failed.push_back({check_in(database.dialect(), row), std::string(row.text(3)), row.integer(4)});
  }
  return failed;
}

std::int64_t retry_failed(sql::Connection& database, const std::vector<std::string>& ids) {
  // One by one, because with sql_safe_updates MySQL may refuse any other way.
  const std::string change = update_of(
      database,
      "status = 'retrying' WHERE status = 'failed' AND reply_to <> '' AND message_id = ?");
  std::vector<StoredName> chosen;
  for (const FailedCheck& failed : list_failed(database, ids)) {
    chosen.emplace_back(database, failed.check.message_id);
  }
  std::int64_t count = 0;
  sql::Transaction transaction(database);
  for (const StoredName& id : chosen) {
    count += database.execute(change, {id.param()}).affected;
  }
  transaction.commit();
  return count;
}

std::vector<Check> next_retrying(sql::Connection& database) {
  const char* query =
      "SELECT message_id, reply_to, check_every_ms FROM waybill_checks "
      "WHERE status = 'retrying' LIMIT 100";
  std::vector<Check> checks;
  for (const sql::Row& row : database.execute(query).rows) {
    checks.push_back(check_in(database.dialect(), row));
  }
  return checks;
}

void note_restarted(sql::Connection& database, std::string_view message_id) {
  database.execute(
      update_of(database, "status = 'pending' WHERE message_id = ? AND status = 'retrying'"),
      {StoredName(database, message_id).param()});
}

}  // namespace waybill::checks
