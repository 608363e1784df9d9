#include "outbox/held_keys.h"

#include <fmt/format.h>

#include <utility>

#include "sql/dialect.h"

namespace waybill::outbox {
namespace {

/// A date that every driver can still read, unlike infinity.
constexpr sql::Spellings never{"timestamptz '9999-01-01 00:00:00+00'",
                               "TIMESTAMP '9999-01-01 00:00:00'", "253370764800000"};

/// A key's rows are released this many at a time, which leaves the relay room for other keys.
constexpr std::size_t release_rows = 1'000;
constexpr std::size_t release_keys = 100;
constexpr std::size_t sweep_rows = 100;

/// Whether row `o` has no reason of its own to hold its key.
std::string only_follows(sql::Dialect dialect) {
  return fmt::format("(o.status = 'sent' OR (o.status <> 'failed' AND o.next_try_at = {}))",
                     never.in(dialect));
}

/// Told that the key is constant, PostgreSQL may walk the whole primary key for the order of ids.
std::string has_key(sql::Dialect dialect, std::string_view row, std::string_view key) {
  static constexpr sql::Spellings form{"{0}.held_key = ANY(ARRAY[{1}])", "{0}.held_key = {1}",
                                       "{0}.held_key = {1}"};
  return fmt::format(fmt::runtime(form.in(dialect)), row, key);
}

}  // namespace

std::string HeldKeys::is_held_back(const OutboxTable& table) {
  // No row holds the empty key. Given NULL, MariaDB would read every row that holds none.
  const std::string key = fmt::format("COALESCE({}, '')", table.ordering_key());
  // The first test is made once, and usually spares the second.
  return fmt::format(
      "EXISTS (SELECT 1 FROM {0} WHERE w.held_key IS NOT NULL) AND"
      " o.id > (SELECT w.id FROM {0} WHERE {1} ORDER BY w.held_key, w.id LIMIT 1)",
      table.by("waybill_outbox_held", "w"), has_key(table.dialect(), "w", key));
}

void HeldKeys::mark_failed_rows() {
  const auto ids = table_.select_ids(fmt::format(
      "SELECT o.id FROM {} WHERE {} AND COALESCE(o.held_key, '') = '' AND {} IS NOT NULL",
      table_.by("waybill_outbox_settled"), OutboxTable::is_failed, table_.ordering_key()));
  table_.update(ids, "held_key = " + table_.ordering_key(), "o.status <> 'sent'");
}

void HeldKeys::set_aside(std::span<const std::int64_t> ids) {
  const std::string key = table_.ordering_key();
  table_.update(ids,
                fmt::format("next_try_at = {}, held_key = {}", never.in(table_.dialect()), key),
                fmt::format("{} AND {} IS NOT NULL", OutboxTable::is_unsettled, key));
}

bool HeldKeys::sweep() {
  const sql::Result page =
      first_rows("o.held_key > " + std::string(table_.key_param()), swept_through_, sweep_rows);
  bool found = false;
  for (const sql::Row& row : page.rows) {
    if (std::exchange(swept_through_, row.text(1)) != row.text(1) && !row.is_null(2)) {
      note_freed(swept_through_);
      found = true;
    }
  }
  if (page.rows.size() < sweep_rows) {
    swept_through_.clear();
  }
  return found;
}

bool HeldKeys::release() {
  if (freed_.empty()) {
    return false;
  }
  const sql::Dialect dialect = table_.dialect();
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> last_ids;
  for (std::size_t keys = 0; keys < release_keys && ids.size() < batch_rows && !freed_.empty();
       ++keys, freed_.pop_front()) {
    const auto rows =
        first_rows(has_key(dialect, "o", table_.key_param()), freed_.front(), release_rows).rows;
    const auto end = std::ranges::find_if(rows, [](const auto& row) { return row.is_null(2); });
    for (auto row = rows.begin(); row != end; ++row) {
      ids.push_back(row->integer(0));
    }
    if (std::cmp_equal(end - rows.begin(), release_rows)) {
      last_ids.push_back(ids.back());
    }
  }
  // The last row of a full piece keeps its `held_key`, so that sending it frees the next piece.
  const std::string key =
      last_ids.empty()
          ? "NULL"
          : fmt::format("CASE WHEN o.id IN ({}) THEN o.held_key END", fmt::join(last_ids, ","));
  table_.update(ids, "next_try_at = NULL, held_key = " + key, only_follows(dialect) + " IS TRUE");
  return true;
}

sql::Result HeldKeys::first_rows(std::string_view condition, std::string_view key,
                                 std::size_t limit) {
  return table_.database().execute(
      fmt::format("SELECT o.id, {}, CASE WHEN {} THEN 1 END FROM {} WHERE {}"
                  " ORDER BY o.held_key, o.id LIMIT {}",
                  table_.key_bytes("o.held_key"), only_follows(table_.dialect()),
                  table_.by("waybill_outbox_held"), condition, limit),
      {sql::Bytes{key}});
}

}  // namespace waybill::outbox
