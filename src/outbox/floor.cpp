#include "outbox/floor.h"

#include <fmt/format.h>

#include <utility>

namespace waybill::outbox {
namespace {

/// So many dead entries cost a read next to nothing. The floor stays this far below the newest id,
/// and rises by no less.
constexpr std::int64_t floor_step = 1'000;

/// SQLite leaves no dead entries. Where several MySQL servers take writes, none sees the others'
/// open inserts.
bool can_have_floor(sql::Connection& database) {
  if (database.dialect() != sql::Dialect::mysql) {
    return database.dialect() == sql::Dialect::postgresql;
  }
  const sql::Result galera = database.execute("SHOW GLOBAL VARIABLES LIKE 'wsrep_on'");
  return (galera.rows.empty() || galera.rows[0].text(1) != "ON") &&
         database.execute("SELECT @@auto_increment_increment").rows.at(0).integer(0) == 1;
}

}  // namespace

FloorSurvey::FloorSurvey(sql::Connection& database)
    : table_(database), applies_(can_have_floor(database)) {}

std::int64_t FloorSurvey::find() {
  if (!applies_) {
    return 0;
  }
  const std::int64_t newest = std::max(table_.last_id(), floor_step) - floor_step;
  if (newest < std::max(closed_, candidate_)) {  // The table was emptied, and ids may start again.
    closed_ = candidate_ = 0;
  }
  if (newest - closed_ >= floor_step) {
    if (table_.dialect() == sql::Dialect::postgresql) {
      close_past_writers(newest);
    } else {
      close_past_dirty_rows(newest);
    }
  }
  return below_ready_rows(closed_);
}

/// An insert locks the table before it draws an id, and until its transaction ends.
void FloorSurvey::close_past_writers(std::int64_t newest) {
  const sql::Result locks = table_.database().execute(
      "SELECT virtualtransaction, pid FROM pg_locks"
      " WHERE relation = 'waybill_outbox'::regclass AND mode = 'RowExclusiveLock'"
      " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())");
  std::set<std::string> writers;
  for (const sql::Row& lock : locks.rows) {
    // A prepared transaction has no process, and may have changed its name.
    if (lock.is_null(1) || (candidate_ > 0 && writers_.contains(std::string(lock.text(0))))) {
      return;
    }
    writers.emplace(lock.text(0));
  }
  closed_ = writers.empty() ? newest : std::max(closed_, candidate_);
  candidate_ = newest;
  writers_ = std::move(writers);
}

/// A dirty read sees open inserts. An insert draws its id just before it writes the row, so only
/// the ids that the last survey knew of are closed.
void FloorSurvey::close_past_dirty_rows(std::int64_t newest) {
  if (const std::int64_t known = std::exchange(candidate_, newest); known > closed_) {
    table_.database().execute("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
    closed_ = below_ready_rows(known);
  }
}

std::int64_t FloorSurvey::below_ready_rows(std::int64_t limit) const {
  if (limit == 0) {
    return 0;
  }
  const auto first = table_.select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE {} AND o.deliver_at IS NULL {} LIMIT 1",
      table_.by("waybill_outbox_pending"), OutboxTable::is_ready, OutboxTable::pending_order));
  return first.empty() ? limit : std::clamp<std::int64_t>(first[0], 1, limit + 1) - 1;
}

}  // namespace waybill::outbox
