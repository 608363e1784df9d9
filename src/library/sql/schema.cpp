#include "library/sql/schema.h"

#include <thread>

#include "library/sql/dialect.h"

namespace waybill::sql {
namespace {

/// Whether the statement creates a table or index that is there. The server would check rights and
/// take locks before it found that out.
bool is_needless(Connection& connection, std::string_view statement) {
  static constexpr Spellings kFind{
      "SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace"
      " WHERE n.nspname = current_schema() AND c.relname = ?",
      "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
      "SELECT 1 FROM sqlite_master WHERE name = ?"};
  for (const std::string_view opening :
       {"CREATE TABLE IF NOT EXISTS ", "CREATE INDEX IF NOT EXISTS "}) {
    if (statement.starts_with(opening)) {
      const std::string_view rest = statement.substr(opening.size());
      const std::string_view name = rest.substr(0, rest.find_first_of(" \n"));
      return !connection.execute(kFind.in(connection.dialect()), {name}).rows.empty();
    }
  }
  return false;
}

void run_schema(Connection& connection, std::span<const std::string> statements) {
  std::optional<Transaction> transaction;
  if (connection.dialect() != Dialect::mysql) {  // There, each statement commits by itself.
    transaction.emplace(connection);
  }
  if (connection.dialect() == Dialect::postgresql) {
    // Its IF NOT EXISTS fails when two sessions race.
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('waybill schema'))");
    // While this waits for a table's lock, the application's inserts wait behind it.
    connection.execute("SET LOCAL lock_timeout = '100ms'");
    // They would also wait for a process that froze with the lock.
    connection.execute("SET LOCAL idle_in_transaction_session_timeout = '2s'");
  }
  for (const std::string& statement : statements) {
    if (!is_needless(connection, statement)) {
      connection.execute(statement);
    }
  }
  if (transaction) {
    transaction->commit();
  }
}

}  // namespace

void create_schema(Connection& connection, std::span<const std::string> statements) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds{400})) {
    try {
      return run_schema(connection, statements);
    } catch (const Error& error) {
      if (error.timeout() != Error::Timeout::lock || std::chrono::steady_clock::now() > deadline) {
        throw;
      }
    }
  }
}

}  // namespace waybill::sql
