#include "library/outbox/pending_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "library/outbox/failed_rows.h"
#include "library/outbox/held_keys.h"
#include "library/outbox/json_columns.h"
#include "library/sql/dialect.h"
#include "wire/amqp091/names.h"

namespace waybill::outbox {
namespace {

/// Longer bodies are read one at a time, so that a batch's size is known before it is in memory.
constexpr std::size_t kInlineBodyBytes = std::size_t{16} << 10;

/// How far below the latest row `has_news` looks for one that has committed late.
constexpr std::int64_t kLateIds = 1'000;

/// Conditions that leave out these sorted ids. They mostly come in long runs, which are far cheaper
/// to plan as ranges.
std::string id_outside(std::span<const std::int64_t> ids) {
  constexpr std::size_t kLongRun = 32;
  std::string condition;
  std::vector<std::int64_t> scattered;
  while (!ids.empty()) {
    std::size_t run = 1;
    while (run < ids.size() && ids[run] - 1 == ids[run - 1]) {
      ++run;
    }
    if (run >= kLongRun) {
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

/// What a row's message is made of. Its `body` is NULL only if it was left out.
namespace content {
enum : std::uint8_t { exchange, routing_key, message_id, content_type, headers, properties, body };

std::string columns(std::string_view body_column) {
  return fmt::format(
      "o.exchange, o.routing_key, o.message_id, o.content_type, o.headers, o.properties, {}",
      body_column);
}

constexpr std::string_view kLeftOut = "NULL, NULL, NULL, NULL, NULL, NULL, NULL";
}  // namespace content

/// The columns that follow it in a batch.
namespace column {
enum : std::uint8_t { id = content::body + 1, publish_id, tries, key, held_key, held_back };
}  // namespace column

void fill_message(PendingRow& row, sql::Row& source) {
  const auto take = [&](std::size_t index) { return std::move(source.cells[index]).value_or(""); };
  row.message = {.exchange = take(content::exchange),
                 .routing_key = take(content::routing_key),
                 .body = take(content::body),
                 .message_id = take(content::message_id),
                 .content_type = take(content::content_type)};
  row.bytes = row.message.body.size() + source.text(content::headers).size();
  try {
    read_headers(source.text(content::headers), row.message);
    read_properties(source.text(content::properties), row.message);
  } catch (const std::invalid_argument& error) {
    row.defect = error.what();
  }
  // With the id, a row that was copied whole still gets its own.
  std::string publish_id = fmt::format("{}.{}", row.name.publish_id, row.name.id);
  if (row.message.message_id.empty()) {
    row.message.message_id = publish_id;
  }
  row.message.headers.set(amqp::header::kPublishId, std::move(publish_id));
}

}  // namespace

PendingRows::PendingRows(sql::Connection& database, std::size_t batch_bytes)
    : table_(database),
      batch_bytes_(std::max(batch_bytes, kInlineBodyBytes)),
      batch_rows_(std::min(batch_bytes_ / kInlineBodyBytes, kBatchRows)) {
  check_columns();
  database.execute("UPDATE waybill_outbox SET tries = tries WHERE 1 = 0");
  latest_id_ = table_.last_id();
}

bool PendingRows::has_news(std::span<const std::int64_t> skip) {
  const std::string condition =
      fmt::format("o.deliver_at IS NULL AND o.id > {}{}",
                  std::max(latest_id_ - kLateIds, floor_.id()), id_outside(skip));
  return !select("o.id", condition, 1).rows.empty();
}

bool PendingRows::any_waiting() {
  const std::string now = sql::now(table_.dialect());
  return !select("o.id", "o.deliver_at IS NULL", 1).rows.empty() ||
         !select("o.id", "o.deliver_at <= " + now, 1).rows.empty() || !ended_waits().empty();
}

PendingRows::Batch PendingRows::read_ordered(std::span<const std::int64_t> skip,
                                             const Lines& lines) {
  return read(is_unread(skip), lines);
}

PendingRows::Batch PendingRows::read_past_held(std::int64_t last_id,
                                               std::span<const std::int64_t> skip,
                                               const Lines& lines) {
  return read(fmt::format("{} AND o.id <= {} AND ({}) IS NOT TRUE", is_unread(skip), last_id,
                          HeldKeys::is_held_back(table_)),
              lines);
}

PendingRows::Batch PendingRows::read_due(std::span<const std::int64_t> skip) {
  Batch batch = read("o.deliver_at <= " + sql::now(table_.dialect()) + id_outside(skip), nullptr);
  if (!batch.rows.empty()) {
    drop_rows_being_deleted(batch.rows);
  }
  batch.more = batch.more && !batch.rows.empty();
  return batch;
}

std::string PendingRows::is_unread(std::span<const std::int64_t> skip) const {
  const std::string above = floor_.id() > 0 ? fmt::format(" AND o.id > {}", floor_.id()) : "";
  return "o.deliver_at IS NULL" + above + id_outside(skip);
}

PendingRows::Batch PendingRows::read(std::string_view condition, const Lines& lines) {
  const bool ordered = lines != nullptr;
  sql::Result result = select_batch(condition, ordered);
  // For each key, the id after which its rows are held back for a reason that the read cannot see.
  std::map<std::string, std::int64_t, std::less<>> held_after;
  if (std::ranges::any_of(result.rows, [](const auto& row) { return !row.is_null(column::key); })) {
    held_after = FailedRows(table_.database()).newly_unmarked();
  }
  std::unordered_map<std::string, Line> grown;
  Batch batch{.more = result.rows.size() == batch_rows_};
  batch.rows.reserve(result.rows.size());
  std::size_t bytes = 0;
  for (sql::Row& source : result.rows) {
    if (bytes >= batch_bytes_) {
      batch.more = true;
      break;
    }
    const std::int64_t id = source.integer(column::id);
    latest_id_ = ordered ? id : latest_id_;
    const auto hold = held_after.find(source.text(column::key));
    if (!source.is_null(column::held_back) || (hold != held_after.end() && id > hold->second)) {
      batch.held_back.push_back(id);
      continue;
    }
    PendingRow& row = batch.rows.emplace_back(take_row(source));
    bytes += row.bytes;
    if (row.key.empty()) {
      continue;
    }
    const auto [entry, first] = grown.try_emplace(row.key);
    const Line before = first ? lines(row.key) : entry->second;
    entry->second = {.rows = before.rows + 1, .bytes = before.bytes + row.bytes};
    if (entry->second.full()) {
      row.held_key = row.key;
      held_after[row.key] = id;
      batch.line_ends.push_back(id);
    }
  }
  return batch;
}

PendingRow PendingRows::take_row(sql::Row& source) {
  PendingRow row{.name = {source.integer(column::id), std::string(source.text(column::publish_id))},
                 .tries = static_cast<int>(source.integer(column::tries)),
                 .key = std::string(source.text(column::key)),
                 .held_key = std::string(source.text(column::held_key))};
  if (source.is_null(content::body)) {
    load_content(row);
  } else {
    fill_message(row, source);
  }
  return row;
}

/// One value that the server cannot send, such as text with no UTF-8 form, fails a whole read.
/// Then the contents are left out, to be loaded row by row.
sql::Result PendingRows::select_batch(std::string_view condition, bool ordered) {
  const std::string short_body =
      fmt::format("CASE WHEN length(o.body) <= {} THEN o.body END", kInlineBodyBytes);
  try {
    return select(batch_columns(content::columns(short_body), ordered), condition, batch_rows_);
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::statement) {
      throw;
    }
    check_columns();
    return select(batch_columns(content::kLeftOut, ordered), condition, batch_rows_);
  }
}

std::string PendingRows::batch_columns(std::string_view contents, bool ordered) const {
  return fmt::format("{}, o.id, o.publish_id, o.tries, {}, {}, CASE WHEN {} THEN 1 END", contents,
                     ordered ? table_.key_bytes(table_.ordering_key()) : "NULL",
                     table_.key_bytes("o.held_key"),
                     ordered ? HeldKeys::is_held_back(table_) : "1 = 0");
}

/// Throws for whatever is the table's fault, and no row's.
void PendingRows::check_columns() {
  select(batch_columns(content::columns("o.body"), true), "1 = 0", 1);
}

sql::Result PendingRows::select(std::string_view columns, std::string_view condition,
                                std::size_t limit) {
  return table_.database().execute(fmt::format(
      "SELECT {} FROM {} WHERE {} AND {} {} LIMIT {}", columns, table_.by("waybill_outbox_pending"),
      OutboxTable::kIsReady, condition, OutboxTable::kPendingOrder, limit));
}

void PendingRows::load_content(PendingRow& row) {
  try {
    sql::Result found = table_.database().execute(
        fmt::format("SELECT {} FROM {} WHERE o.id = ? AND o.publish_id = ?",
                    content::columns("o.body"), table_.by()),
        {row.name.id, row.name.publish_id});
    if (found.rows.empty()) {
      row.defect = "the row was deleted";
    } else {
      fill_message(row, found.rows[0]);
    }
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::statement) {
      throw;
    }
    row.defect = fmt::format("the row cannot be read: {}", error.what());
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
  if (table_.dialect() == sql::Dialect::sqlite) {
    write_lock.emplace(table_.database());
  }
  ids = table_.unlocked(ids, "o.deliver_at <= " + sql::now(table_.dialect()));
  std::erase_if(rows,
                [&](const auto& row) { return !std::ranges::binary_search(ids, row.name.id); });
}

std::vector<std::int64_t> PendingRows::ended_waits() {
  return table_.select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE o.status = 'pending' AND o.next_try_at <= {} {} LIMIT {}",
      table_.by("waybill_outbox_pending"), sql::now(table_.dialect()), OutboxTable::kPendingOrder,
      kBatchRows));
}

bool PendingRows::end_waits() {
  const auto ids = ended_waits();
  floor_.reopen(ids);
  const std::int64_t ended = table_.update(
      ids, "next_try_at = NULL", "COALESCE(o.next_try_at, NULL) <= " + sql::now(table_.dialect()));
  return ended > 0 && ids.size() == kBatchRows;
}

}  // namespace waybill::outbox
