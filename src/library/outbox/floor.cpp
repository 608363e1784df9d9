#include "library/outbox/floor.h"

#include <fmt/format.h>

#include <utility>

namespace waybill::outbox {
namespace {

/// So many dead entries cost a read next to nothing. The floor stays this far below the newest id,
/// and rises by no less.
constexpr std::int64_t kFloorStep = 1'000;

}  // namespace

FloorSurvey::FloorSurvey(sql::Connection& database) : table_(database) {}

std::int64_t FloorSurvey::find() {
  // SQLite leaves no dead entries. MySQL does not show an insert that has drawn its id and is yet
  // to write its row, so no floor there is sure to keep a key's order.
  if (table_.dialect() != sql::Dialect::postgresql) {
    return 0;
  }
  const std::int64_t newest = std::max(table_.last_id(), kFloorStep) - kFloorStep;
  if (newest < std::max(closed_, candidate_)) {  // The table was emptied, and ids may start again.
    closed_ = candidate_ = 0;
  }
  if (newest - closed_ >= kFloorStep) {
    close_past_writers(newest);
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

std::int64_t FloorSurvey::below_ready_rows(std::int64_t limit) const {
  if (limit == 0) {
    return 0;
  }
  const auto first = table_.select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE {} AND o.deliver_at IS NULL {} LIMIT 1",
      table_.by("waybill_outbox_pending"), OutboxTable::kIsReady, OutboxTable::kPendingOrder));
  return first.empty() ? limit : std::clamp<std::int64_t>(first[0], 1, limit + 1) - 1;
}

}  // namespace waybill::outbox
