#include "outbox/pending_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "client/header_names.h"
#include "outbox/json_columns.h"
#include "sql/dialect.h"

namespace waybill::outbox {
namespace {

/// Longer bodies are read one at a time, so that a batch's size is known before it is in memory.
constexpr std::size_t inline_body_bytes = std::size_t{16} << 10;

/// What row `o` is ordered by, cut to a length that every index takes.
constexpr sql::Spellings ordering_key{
    "left(COALESCE(NULLIF(o.ordering_key, ''), o.headers ->> 'x-schedule-key'), 255)",
    "LEFT(COALESCE(NULLIF(CAST(o.ordering_key AS BINARY), ''),"
    " CAST(JSON_UNQUOTE(JSON_EXTRACT(o.headers, '$.\"x-schedule-key\"')) AS BINARY)), 255)",
    "substr(COALESCE(NULLIF(CAST(o.ordering_key AS TEXT), ''),"
    " CASE WHEN json_valid(CAST(o.headers AS TEXT))"
    " THEN json_extract(CAST(o.headers AS TEXT), '$.\"x-schedule-key\"') END), 1, 255)"};

/// The pending index's own order, so that no database sorts.
constexpr std::string_view index_order = "ORDER BY o.next_try_at, o.deliver_at, o.id";

std::vector<std::string_view> session_settings(sql::Dialect dialect) {
  if (dialect == sql::Dialect::postgresql) {
    // A backlog comes and goes faster than the planner's statistics, so leave it only the index.
    return {"SET enable_seqscan = off", "SET enable_bitmapscan = off",
            "SET enable_sort = off",    "SET jit = off",
            "SET lock_timeout = '2s'",  "SET default_transaction_isolation = 'read committed'"};
  }
  if (dialect == sql::Dialect::mysql) {
    // No gap locks, which would stall the application's inserts.
    return {"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
            "SET innodb_lock_wait_timeout = 2"};
  }
  return {};
}

template <typename T, typename Action>
void in_pieces(std::span<const T> items, std::size_t size, Action action) {
  for (std::size_t start = 0; start < items.size(); start += size) {
    action(items.subspan(start, std::min(size, items.size() - start)));
  }
}

/// A condition on ids, of which there is at least one.
std::string id_among(std::span<const std::int64_t> ids) {
  return fmt::format("o.id IN ({})", fmt::join(ids, ","));
}

/// The opposite, on sorted ids. They mostly come in long runs, which are far cheaper to plan as
/// ranges.
std::string id_outside(std::span<const std::int64_t> ids) {
  constexpr std::size_t long_run = 32;
  std::string condition;
  std::vector<std::int64_t> scattered;
  while (!ids.empty()) {
    std::size_t run = 1;
    while (run < ids.size() && ids[run] - 1 == ids[run - 1]) {
      ++run;
    }
    if (run >= long_run) {
      condition += fmt::format(" AND o.id + 0 NOT BETWEEN {} AND {}", ids[0], ids[run - 1]);
    } else {
      scattered.insert(scattered.end(), ids.begin(), ids.begin() + static_cast<long>(run));
    }
    ids = ids.subspan(run);
  }
  // The "+ 0" keeps planners from trying to serve these from an index.
  if (!scattered.empty()) {
    condition += fmt::format(" AND o.id + 0 NOT IN ({})", fmt::join(scattered, ","));
  }
  return condition;
}

namespace column {
enum : std::uint8_t {
  id,
  publish_id,
  tries,
  key,
  exchange,
  routing_key,
  message_id,
  content_type,
  headers,
  properties,
  body
};
}  // namespace column

PendingRow to_pending_row(sql::Row& source) {
  const auto take = [&](std::size_t index) { return std::move(source.cells[index]).value_or(""); };
  PendingRow row{.name = {source.integer(column::id), take(column::publish_id)},
                 .tries = static_cast<int>(source.integer(column::tries)),
                 .key = take(column::key),
                 .message = {.exchange = take(column::exchange),
                             .routing_key = take(column::routing_key),
                             .body = take(column::body),
                             .message_id = take(column::message_id),
                             .content_type = take(column::content_type)}};
  try {
    read_headers(source.text(column::headers), row.message);
    read_properties(source.text(column::properties), row.message);
  } catch (const std::invalid_argument& error) {
    row.defect = error.what();
  }
  // With the id, a row that was copied whole still gets its own.
  std::string publish_id = fmt::format("{}.{}", row.name.publish_id, row.name.id);
  if (row.message.message_id.empty()) {
    row.message.message_id = publish_id;
  }
  row.message.headers.set(client::header::publish_id, std::move(publish_id));
  return row;
}

}  // namespace

PendingRows::PendingRows(sql::Connection& database)
    : database_(database), dialect_(database.dialect()) {
  for (const std::string_view setting : session_settings(dialect_)) {
    database.execute(setting);
  }
  read(ordering_key.in(dialect_), "1 = 0", {});
  database.execute("UPDATE waybill_outbox SET tries = tries WHERE 1 = 0");
}

void PendingRows::listen(bool wanted) {
  if (dialect_ == sql::Dialect::postgresql) {
    database_.execute(wanted ? "LISTEN waybill_outbox" : "UNLISTEN waybill_outbox");
  }
}

PendingRows::Batch PendingRows::read_ordered(std::span<const std::int64_t> skip) {
  const std::string_view key = ordering_key.in(dialect_);
  // The first test is made once, and usually spares the second.
  return read(key,
              fmt::format("o.deliver_at IS NULL AND"
                          " (NOT EXISTS (SELECT 1 FROM {0} WHERE w.held_key IS NOT NULL) OR"
                          " NOT EXISTS (SELECT 1 FROM {0} WHERE w.held_key = {1}"
                          " AND w.id < o.id AND w.status NOT IN ('sent', 'failed')))",
                          table("w", "waybill_outbox_held"), key),
              skip);
}

PendingRows::Batch PendingRows::read_due(std::span<const std::int64_t> skip) {
  Batch batch = read("NULL", "o.deliver_at <= " + sql::now(dialect_), skip);
  if (!batch.rows.empty()) {
    drop_rows_being_deleted(batch.rows);
  }
  batch.more = batch.more && !batch.rows.empty();
  return batch;
}

PendingRows::Batch PendingRows::read(std::string_view key, std::string_view condition,
                                     std::span<const std::int64_t> skip) {
  sql::Result result = database_.execute(fmt::format(
      "SELECT o.id, o.publish_id, o.tries, {}, o.exchange, o.routing_key, o.message_id,"
      " o.content_type, o.headers, o.properties, CASE WHEN length(o.body) <= {} THEN o.body END"
      " FROM {} WHERE o.status = 'pending' AND o.next_try_at IS NULL{} AND {} {} LIMIT {}",
      key, inline_body_bytes, table("o", "waybill_outbox_pending"), id_outside(skip), condition,
      index_order, batch_rows));
  Batch batch{.more = result.rows.size() == batch_rows};
  batch.rows.reserve(result.rows.size());
  std::size_t bytes = 0;
  for (sql::Row& source : result.rows) {
    if (bytes >= batch_bytes) {
      batch.more = true;
      break;
    }
    const bool body_left_out = source.is_null(column::body);
    PendingRow& row = batch.rows.emplace_back(to_pending_row(source));
    if (body_left_out) {
      load_body(row);
    }
    row.bytes = row.message.body.size() + source.text(column::headers).size();
    bytes += row.bytes;
  }
  return batch;
}

void PendingRows::load_body(PendingRow& row) {
  try {
    sql::Result found =
        database_.execute("SELECT body FROM waybill_outbox WHERE id = ? AND publish_id = ?",
                          {row.name.id, row.name.publish_id});
    if (found.rows.empty()) {
      row.defect = "the row was deleted";
    } else {
      row.message.body = std::move(found.rows[0].cells[0]).value_or("");
    }
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::statement) {
      throw;
    }
    row.defect = fmt::format("the body cannot be read: {}", error.what());
  }
}

/// A transaction that has cancelled a timer may still be open when the timer falls due.
void PendingRows::drop_rows_being_deleted(std::vector<PendingRow>& rows) {
  std::vector<std::int64_t> ids;
  ids.reserve(rows.size());
  for (const PendingRow& row : rows) {
    ids.push_back(row.name.id);
  }
  std::optional<sql::Transaction> write_lock;
  if (dialect_ == sql::Dialect::sqlite) {
    write_lock.emplace(database_);
  }
  ids = select_ids(fmt::format("SELECT o.id FROM {} WHERE {} AND o.deliver_at <= {}{}", table("o"),
                               id_among(ids), sql::now(dialect_),
                               write_lock ? "" : " FOR UPDATE SKIP LOCKED"));
  std::erase_if(rows,
                [&](const auto& row) { return !std::ranges::binary_search(ids, row.name.id); });
}

bool PendingRows::end_waits() {
  const auto ids = select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE o.status = 'pending' AND o.next_try_at <= {} {} LIMIT {}",
      table("o", "waybill_outbox_pending"), sql::now(dialect_), index_order, batch_rows));
  if (!ids.empty()) {
    database_.execute(
        fmt::format("UPDATE {} SET next_try_at = NULL, held_key = NULL"
                    " WHERE {} AND COALESCE(o.next_try_at, NULL) <= {}",
                    table("o"), id_among(ids), sql::now(dialect_)));
  }
  return ids.size() == batch_rows;
}

void PendingRows::mark_sent(std::span<const RowName> rows) {
  in_pieces(rows, batch_rows, [&](std::span<const RowName> some) {
    update("status = 'sent', next_try_at = NULL, held_key = NULL", "o.status <> 'sent'", some);
  });
}

void PendingRows::mark_failed(std::span<const Failure> failures,
                              std::chrono::milliseconds retry_after) {
  std::map<int, std::vector<Failure>> by_tries;
  for (const Failure& failure : failures) {
    by_tries[failure.tries].push_back(failure);
  }
  for (const auto& [tries, alike] : by_tries) {
    // Smaller pieces, because each row searches the statement for its reason.
    in_pieces(std::span(alike), batch_rows / 4,
              [&](std::span<const Failure> some) { spend_try(some, retry_after); });
  }
}

/// The failures all have the same `tries`.
void PendingRows::spend_try(std::span<const Failure> failures,
                            std::chrono::milliseconds retry_after) {
  std::vector<RowName> rows;
  std::vector<sql::Param> reasons;
  std::string cases;
  for (const Failure& failure : failures) {
    rows.push_back(failure.name);
    reasons.emplace_back(failure.reason);
    cases += fmt::format(" WHEN {} THEN ?", failure.name.id);
  }
  const std::string next = failures.front().last
                               ? "status = 'failed', next_try_at = NULL, held_key = NULL"
                               : fmt::format(
                                     "next_try_at = {}, held_key = CASE WHEN o.deliver_at IS NULL "
                                     "THEN NULLIF({}, '') END",
                                     sql::now(dialect_, retry_after), ordering_key.in(dialect_));
  // Matching on `tries` counts a failure once, even if this is repeated after an outage.
  update(fmt::format("tries = tries + 1, last_error = CASE o.id{} END, {}", cases, next),
         fmt::format("o.tries = {} AND o.status NOT IN ('sent', 'failed')", failures.front().tries),
         rows, std::move(reasons));
}

bool PendingRows::purge(std::chrono::milliseconds keep) {
  const auto ids = select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE o.status <> 'pending' AND o.status = 'sent' AND o.updated_at < {}"
      " ORDER BY o.updated_at LIMIT {}",
      table("o", "waybill_outbox_settled"), sql::now(dialect_, -keep), batch_rows));
  if (!ids.empty()) {
    database_.execute(fmt::format("DELETE {}FROM {} WHERE {} AND COALESCE(o.status, '') = 'sent'",
                                  dialect_ == sql::Dialect::mysql ? "o " : "", table("o"),
                                  id_among(ids)));
  }
  return ids.size() == batch_rows;
}

void PendingRows::update(std::string_view assignments, std::string_view condition,
                         std::span<const RowName> rows, std::vector<sql::Param> params) {
  std::vector<std::int64_t> ids;
  std::vector<std::string_view> publish_ids;
  for (const RowName& row : rows) {
    ids.push_back(row.id);
    publish_ids.emplace_back(row.publish_id);
  }
  std::string named;
  std::string array;
  if (dialect_ == sql::Dialect::postgresql) {
    // Behind subqueries, because its planner would weigh each item of a list.
    named = fmt::format(
        "o.id = ANY(ARRAY(SELECT unnest('{{{}}}'::bigint[]))) AND"
        " (o.publish_id IN (SELECT unnest(?::uuid[]))) IS TRUE",
        fmt::join(ids, ","));
    array = fmt::format("{{{}}}", fmt::join(publish_ids, ","));
    params.emplace_back(array);
  } else {
    const std::string marks(rows.size(), '?');
    named = fmt::format("{} AND o.publish_id IN ({})", id_among(ids), fmt::join(marks, ","));
    params.insert(params.end(), publish_ids.begin(), publish_ids.end());
  }
  database_.execute(fmt::format("UPDATE {} SET {}, updated_at = {} WHERE {} AND {}", table("o"),
                                assignments, sql::now(dialect_), named, condition),
                    params);
}

std::vector<std::int64_t> PendingRows::select_ids(const std::string& query) {
  std::vector<std::int64_t> ids;
  for (const sql::Row& row : database_.execute(query).rows) {
    ids.push_back(row.integer(0));
  }
  std::ranges::sort(ids);
  return ids;
}

/// The table under an alias, pinned to an index (by default the primary key) where that can be
/// said.
std::string PendingRows::table(std::string_view alias, std::string_view index) const {
  std::string hint;
  if (dialect_ == sql::Dialect::mysql) {
    hint = fmt::format(" FORCE INDEX ({})", index.empty() ? "PRIMARY" : index);
  } else if (dialect_ == sql::Dialect::sqlite) {
    hint = index.empty() ? " NOT INDEXED" : fmt::format(" INDEXED BY {}", index);
  }
  return fmt::format("waybill_outbox AS {}{}", alias, hint);
}

}  // namespace waybill::outbox
