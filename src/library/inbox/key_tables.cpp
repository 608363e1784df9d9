#include "library/inbox/key_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "library/sql/dialect.h"
#include "library/sql/schema.h"

namespace waybill::inbox {
namespace {

// Applications and later releases rely on these tables: add to them, but change nothing.
constexpr sql::Spellings kKeyType{"text COLLATE \"C\"", "VARBINARY(255)", "TEXT"};
constexpr sql::Spellings kTimeType{"timestamptz", "DATETIME(3)", "INTEGER"};
constexpr sql::Spellings kTableEnd{
    "\n)", ",\n  INDEX age (consumer, created_at)\n) ENGINE = InnoDB", "\n) WITHOUT ROWID"};

constexpr std::string_view kKeyTable = R"(CREATE TABLE IF NOT EXISTS {0} (
  consumer    {1} NOT NULL,
  message_id  {1} NOT NULL,
  fingerprint {1} NOT NULL DEFAULT '',
  created_at  {2} NOT NULL DEFAULT ({3}),
  PRIMARY KEY (consumer, message_id, fingerprint){4})";

constexpr std::string_view kLayoutTable = R"(CREATE TABLE IF NOT EXISTS waybill_inbox_layout (
  consumer {} NOT NULL PRIMARY KEY,
  layout   TEXT NOT NULL
))";

std::string table_name(int table, int tables) {
  return tables == 1 ? "waybill_inbox" : fmt::format("waybill_inbox_{}", table);
}

/// Tables that can be read are used as they are, in whichever schema they lie.
void create_if_missing(sql::Connection& database, int tables) {
  try {
    database.execute("SELECT 1 FROM waybill_inbox_layout WHERE 1 = 0");
    for (int table = 0; table < tables; ++table) {
      database.execute(fmt::format("SELECT 1 FROM {} WHERE 1 = 0", table_name(table, tables)));
    }
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::missing_table) {
      throw;
    }
    sql::create_schema(database, schema(database.dialect(), tables));
  }
}

}  // namespace

std::vector<std::string> schema(sql::Dialect dialect, int tables) {
  std::vector<std::string> statements{fmt::format(kLayoutTable, kKeyType.in(dialect))};
  for (int table = 0; table < tables; ++table) {
    const std::string name = table_name(table, tables);
    statements.push_back(fmt::format(kKeyTable, name, kKeyType.in(dialect), kTimeType.in(dialect),
                                     sql::now(dialect), kTableEnd.in(dialect)));
    if (dialect != sql::Dialect::mysql) {
      statements.push_back(
          fmt::format("CREATE INDEX IF NOT EXISTS {0}_age ON {0} (consumer, created_at)", name));
    }
  }
  return statements;
}

KeyTables::KeyTables(std::string consumer, Layout layout, std::chrono::milliseconds keep)
    : consumer_(std::move(consumer)), layout_(layout), keep_(keep), next_expiry_(layout.tables) {}

void KeyTables::prepare(sql::Connection& database) {
  if (prepared_) {
    return;
  }
  create_if_missing(database, layout_.tables);
  const std::string wanted = fmt::format("database {} of {}, tables {}", layout_.database + 1,
                                         layout_.databases, layout_.tables);
  database.execute(sql::insert_if_absent(database.dialect(),
                                         "waybill_inbox_layout (consumer, layout) VALUES (?, ?)"),
                   {consumer_, wanted});
  const sql::Result recorded =
      database.execute("SELECT layout FROM waybill_inbox_layout WHERE consumer = ? AND layout <> ?",
                       {consumer_, wanted});
  if (!recorded.rows.empty()) {
    throw sql::Error(sql::Error::Kind::refused,
                     fmt::format("inbox '{}' keeps its keys as '{}', and would not find them as "
                                 "'{}'; see waybill_inbox_layout",
                                 consumer_, recorded.rows[0].text(0), wanted));
  }
  prepared_ = true;
}

bool KeyTables::insert(sql::Connection& database, int table, const Key& key) const {
  const std::string statement = sql::insert_if_absent(
      database.dialect(),
      table_name(table, layout_.tables) + " (consumer, message_id, fingerprint) VALUES (?, ?, ?)");
  return database.execute(statement, {key.consumer, key.message_id, key.fingerprint}).affected > 0;
}

void KeyTables::expire(sql::Connection& database, int table) {
  constexpr std::size_t kBatchKeys = 500;
  const auto now = Clock::now();
  auto due = next_expiry_[table].load();
  const auto pause = std::min<std::chrono::milliseconds>(keep_, std::chrono::seconds{10});
  if (now < due || !next_expiry_[table].compare_exchange_strong(due, now + pause)) {
    return;
  }
  const std::string name = table_name(table, layout_.tables);
  const std::string cutoff = sql::now(database.dialect(), -keep_);
  const sql::Result old = database.execute(
      fmt::format("SELECT message_id, fingerprint FROM {} WHERE consumer = ? AND created_at < {}"
                  " ORDER BY created_at LIMIT {}",
                  name, cutoff, kBatchKeys),
      {consumer_});
  if (old.rows.empty()) {
    return;
  }
  // Whole keys, because deleting by age would lock the range that handlers insert into.
  std::vector<sql::Param> params;
  std::string keys;
  for (const sql::Row& row : old.rows) {
    params.insert(params.end(), {consumer_, row.text(0), row.text(1)});
    keys += keys.empty() ? "" : " OR ";
    keys += "(consumer = ? AND message_id = ? AND fingerprint = ?)";
  }
  // With sql_safe_updates, MySQL refuses to scan even a small table unless there is a limit.
  const std::string limit =
      database.dialect() == sql::Dialect::mysql ? fmt::format(" LIMIT {}", kBatchKeys) : "";
  database.execute(fmt::format("DELETE FROM {} WHERE ({}) AND COALESCE(created_at, NULL) < {}{}",
                               name, keys, cutoff, limit),
                   params);
  if (old.rows.size() == kBatchKeys) {
    next_expiry_[table] = now;
  }
}

}  // namespace waybill::inbox
