#include "library/outbox/failed_rows.h"

#include <fmt/format.h>

#include <algorithm>

namespace waybill::outbox {

bool FailedRows::review() {
  const std::string failed =
      fmt::format("FROM {} WHERE {}", table_.by("waybill_outbox_settled"), OutboxTable::kIsFailed);
  // Rows that have failed since are left out of the first sum, because they free no key.
  const sql::Result found = table_.database().execute(
      fmt::format("SELECT SUM(CASE WHEN o.id <= {0} THEN {1} END), SUM({1}), MAX(o.id),"
                  " COUNT(CASE WHEN {2} THEN 1 END) {3}",
                  last_id_, "o.id % 1000003 + 1", is_unmarked(), failed));
  const sql::Row& totals = found.rows.at(0);
  bool changed = totals.integer(0) != checksum_;
  checksum_ = totals.integer(1);
  last_id_ = totals.integer(2);
  if (totals.integer(3) > 0) {
    const auto ids = table_.select_ids(fmt::format("SELECT o.id {} AND {}", failed, is_unmarked()));
    changed |= table_.update(ids, "held_key = " + table_.ordering_key(), "o.status <> 'sent'") > 0;
  }
  return changed;
}

std::map<std::string, std::int64_t, std::less<>> FailedRows::newly_unmarked() const {
  constexpr int kNewestRows = 200;
  const sql::Result found = table_.database().execute(fmt::format(
      "SELECT id, wanted FROM (SELECT o.id, CASE WHEN {} THEN {} END AS wanted FROM {} WHERE {}"
      " ORDER BY o.updated_at DESC LIMIT {}) AS newest WHERE wanted IS NOT NULL",
      is_unmarked(), table_.key_bytes(table_.ordering_key()), table_.by("waybill_outbox_settled"),
      OutboxTable::kIsFailed, kNewestRows));
  std::map<std::string, std::int64_t, std::less<>> first_ids;
  for (const sql::Row& row : found.rows) {
    std::int64_t& first = first_ids.emplace(row.text(1), row.integer(0)).first->second;
    first = std::min(first, row.integer(0));
  }
  return first_ids;
}

std::string FailedRows::is_unmarked() const {
  return fmt::format("COALESCE(o.held_key, '') <> COALESCE({}, '')", table_.ordering_key());
}

}  // namespace waybill::outbox
