#include "library/outbox/session.h"

#include <fmt/core.h>

#include <utility>

#include "library/sql/dialect.h"

namespace waybill::outbox {
namespace {

/// A backlog comes and goes faster than the planner's statistics, so it is left only the index.
/// A time limit made for the application's statements could stop the same batch every time.
std::string postgresql_settings(bool for_one_transaction) {
  return fmt::format(
      "SELECT set_config('enable_seqscan', 'off', {0}), set_config('enable_bitmapscan', 'off', "
      "{0}),"
      " set_config('enable_sort', 'off', {0}), set_config('jit', 'off', {0}),"
      " set_config('lock_timeout', '2s', {0}), set_config('statement_timeout', '1min', {0}),"
      " set_config('default_transaction_isolation', 'read committed', {0})",
      for_one_transaction);
}

/// Gives each statement a transaction of its own, with which the settings end.
class PooledSession final : public sql::Connection {
 public:
  explicit PooledSession(std::unique_ptr<sql::Connection> pooler) : pooler_(std::move(pooler)) {}

  [[nodiscard]] sql::Dialect dialect() const override { return pooler_->dialect(); }
  bool in_transaction() override { return false; }
  bool behind_pooler() override { return true; }

 private:
  sql::Result run(std::string_view statement, const std::vector<sql::Param>& params) override {
    sql::Transaction transaction(*pooler_);
    pooler_->execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    pooler_->execute(settings_);
    sql::Result result = pooler_->execute(statement, params);
    transaction.commit();
    return result;
  }

  std::unique_ptr<sql::Connection> pooler_;
  /// A relay that freezes before its COMMIT must lose its row locks before it loses the lease.
  std::string settings_ =
      postgresql_settings(true) + ", set_config('idle_in_transaction_session_timeout', '2s', true)";
};

void refuse_statement_logging(sql::Connection& session) {
  const char* logs_statements = "SELECT @@log_bin AND @@binlog_format = 'STATEMENT'";
  if (session.execute(logs_statements).rows.at(0).integer(0) != 0) {
    throw sql::Error(sql::Error::Kind::refused,
                     "MySQL: with binlog_format=STATEMENT a replica gives each row another "
                     "publish_id, and would send it again after a failover; use ROW or MIXED");
  }
}

void set_up_mysql(sql::Connection& session) {
  // Each server takes the other's name for the time limit as a comment.
  session.execute(
      fmt::format("SET innodb_lock_wait_timeout = 2, sql_safe_updates = 0, {}"
                  " /*M! , max_statement_time = 60 */ /*!50708 , max_execution_time = 60000 */",
                  sql::kMysqlWholeResults));
}

std::unique_ptr<sql::Connection> with_settings(std::unique_ptr<sql::Connection> session) {
  if (session->behind_pooler()) {
    return std::make_unique<PooledSession>(std::move(session));
  }
  if (session->dialect() == sql::Dialect::postgresql) {
    session->execute(postgresql_settings(false));
  } else if (session->dialect() == sql::Dialect::mysql) {
    set_up_mysql(*session);
  }
  return session;
}

}  // namespace

std::unique_ptr<sql::Connection> open_session(const sql::Source& database) {
  std::unique_ptr<sql::Connection> session = with_settings(database());
  try {
    session->execute("SELECT 1");
    return session;
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::refused) {
      throw;
    }
    return database();  // A pooler in statement mode allows no transaction, and so no settings.
  }
}

std::unique_ptr<sql::Connection> open_relay_session(const sql::Source& database) {
  std::unique_ptr<sql::Connection> session = with_settings(database());
  if (session->dialect() == sql::Dialect::mysql) {
    refuse_statement_logging(*session);
    // No gap locks, which would stall the application's inserts.
    session->execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
  }
  return session;
}

}  // namespace waybill::outbox
