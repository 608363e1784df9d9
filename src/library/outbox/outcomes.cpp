#include "library/outbox/outcomes.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "library/sql/dialect.h"

namespace waybill::outbox {

void Outcomes::mark_sent(std::span<const RowName> rows) {
  in_pieces(rows, kBatchRows, [&](std::span<const RowName> some) {
    update("status = 'sent', next_try_at = NULL, held_key = NULL", "o.status <> 'sent'", some);
  });
}

void Outcomes::mark_failed(std::span<const Failure> failures,
                           std::chrono::milliseconds retry_after) {
  std::map<int, std::vector<Failure>> by_tries;
  for (const Failure& failure : failures) {
    by_tries[failure.tries].push_back(failure);
  }
  for (const auto& [tries, alike] : by_tries) {
    // Smaller pieces, because each row searches the statement for its reason.
    in_pieces(std::span(alike), kBatchRows / 4,
              [&](std::span<const Failure> some) { spend_try(some, retry_after); });
  }
}

/// The failures all have the same `tries`.
void Outcomes::spend_try(std::span<const Failure> failures, std::chrono::milliseconds retry_after) {
  std::vector<RowName> rows;
  std::vector<sql::Param> reasons;
  std::string cases;
  for (const Failure& failure : failures) {
    rows.push_back(failure.name);
    reasons.emplace_back(failure.reason);
    cases += fmt::format(" WHEN {} THEN ?", failure.name.id);
  }
  const std::string next = failures.front().last
                               ? "status = 'failed', next_try_at = NULL"
                               : "next_try_at = " + sql::now(table_.dialect(), retry_after);
  // Matching on `tries` counts a failure once, even if this is repeated after an outage.
  update(fmt::format("tries = tries + 1, last_error = CASE o.id{} END, held_key = {}, {}", cases,
                     table_.ordering_key(), next),
         fmt::format("o.tries = {} AND {}", failures.front().tries, OutboxTable::kIsUnsettled),
         rows, std::move(reasons));
}

bool Outcomes::purge(std::chrono::milliseconds keep) {
  const auto ids = table_.select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE {} AND o.updated_at < {} ORDER BY o.updated_at LIMIT {}",
      table_.by("waybill_outbox_settled"), OutboxTable::kIsSent, sql::now(table_.dialect(), -keep),
      kBatchRows));
  return table_.remove(ids, "sent") > 0 && ids.size() == kBatchRows;
}

void Outcomes::update(std::string_view assignments, std::string_view condition,
                      std::span<const RowName> rows, std::vector<sql::Param> assigned) {
  std::vector<std::int64_t> ids;
  std::vector<std::string_view> publish_ids;
  for (const RowName& row : rows) {
    ids.push_back(row.id);
    publish_ids.emplace_back(row.publish_id);
  }
  std::string named;
  std::string array;
  std::vector<sql::Param> names;
  if (table_.dialect() == sql::Dialect::postgresql) {
    named = "(o.publish_id IN (SELECT unnest(?::uuid[]))) IS TRUE";
    array = fmt::format("{{{}}}", fmt::join(publish_ids, ","));
    names.emplace_back(array);
  } else {
    const std::string marks(rows.size(), '?');
    named = fmt::format("o.publish_id IN ({})", fmt::join(marks, ","));
    names.assign(publish_ids.begin(), publish_ids.end());
  }
  const std::string unchanged = fmt::format("{} AND {}", named, condition);
  assigned.insert(assigned.end(), names.begin(), names.end());
  const std::int64_t changed = table_.update(
      ids, fmt::format("{}, updated_at = {}", assignments, sql::now(table_.dialect())), unchanged,
      assigned);
  if (std::cmp_less(changed, ids.size())) {
    const auto left = table_.select_ids(fmt::format("SELECT o.id FROM {} WHERE {} AND {}",
                                                    table_.by(), table_.id_among(ids), unchanged),
                                        names);
    skipped_.insert(left.begin(), left.end());
  }
}

}  // namespace waybill::outbox
