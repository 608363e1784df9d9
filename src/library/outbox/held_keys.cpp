#include "library/outbox/held_keys.h"

#include <fmt/format.h>

#include <utility>

#include "library/outbox/row.h"
#include "library/sql/dialect.h"

namespace waybill::outbox {
namespace {

/// A date that every driver can still read, unlike infinity.
constexpr sql::Spellings kNever{"timestamptz '9999-01-01 00:00:00+00'",
                                "TIMESTAMP '9999-01-01 00:00:00'", "253370764800000"};

/// Released rows are read before newer ones, so they must not fill the next batch.
constexpr std::size_t kReleaseRows = kBatchRows / 2;
constexpr std::size_t kReleaseKeys = 100;
constexpr std::size_t kSweepRows = 100;

/// Whether row `o` has no reason of its own to hold its key.
std::string only_follows(sql::Dialect dialect) {
  return fmt::format("(o.status = 'sent' OR (o.status <> 'failed' AND o.next_try_at = {}))",
                     kNever.in(dialect));
}

/// Told that the key is constant, PostgreSQL may walk the whole primary key for the order of ids.
std::string has_key(sql::Dialect dialect, std::string_view row, std::string_view key) {
  static constexpr sql::Spellings kForm{"{0}.held_key = ANY(ARRAY[{1}])", "{0}.held_key = {1}",
                                        "{0}.held_key = {1}"};
  return fmt::format(fmt::runtime(kForm.in(dialect)), row, key);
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

void HeldKeys::hold_behind(std::span<const std::int64_t> ids) {
  table_.update(ids, "held_key = " + table_.ordering_key(), OutboxTable::kIsUnsettled);
}

std::int64_t HeldKeys::set_aside(std::span<const std::int64_t> ids) {
  const std::string key = table_.ordering_key();
  return table_.update(
      ids, fmt::format("next_try_at = {}, held_key = {}", kNever.in(table_.dialect()), key),
      fmt::format("{} AND {} IS NOT NULL", OutboxTable::kIsUnsettled, key));
}

void HeldKeys::note_freed(std::string key) {
  if (is_freed_.insert(key).second) {
    freed_.push_back(std::move(key));
  }
}

bool HeldKeys::sweep(std::vector<std::string>& freed) {
  const sql::Result page =
      first_rows("o.held_key > " + std::string(table_.key_param()), swept_through_, kSweepRows);
  for (const sql::Row& row : page.rows) {
    if (std::exchange(swept_through_, row.text(1)) != row.text(1) && !row.is_null(2)) {
      freed.push_back(swept_through_);
    }
  }
  if (page.rows.size() < kSweepRows) {
    swept_through_.clear();
  }
  return page.rows.size() == kSweepRows;
}

std::vector<std::int64_t> HeldKeys::release() {
  std::vector<std::vector<std::int64_t>> lines;
  std::vector<std::int64_t> ids;
  while (lines.size() < kReleaseKeys && ids.size() < kReleaseRows && any_freed()) {
    const auto& line = lines.emplace_back(next_line(freed_.front()));
    ids.insert(ids.end(), line.begin(), line.end());
    is_freed_.erase(freed_.front());
    freed_.pop_front();
  }
  const std::vector<std::int64_t> unlocked = table_.unlocked(std::exchange(ids, {}));
  std::vector<std::int64_t> last_ids;
  for (const auto& line : lines) {
    const auto end = std::ranges::find_if_not(
        line, [&](std::int64_t id) { return std::ranges::binary_search(unlocked, id); });
    ids.insert(ids.end(), line.begin(), end);
    if (std::cmp_equal(end - line.begin(), Line::kRowsMax)) {
      last_ids.push_back(ids.back());
    }
  }
  // The last row of a full line keeps its `held_key`, so that sending it frees the next line.
  const std::string key =
      last_ids.empty()
          ? "NULL"
          : fmt::format("CASE WHEN o.id IN ({}) THEN o.held_key END", fmt::join(last_ids, ","));
  table_.update(ids, "next_try_at = NULL, held_key = " + key,
                only_follows(table_.dialect()) + " IS TRUE");
  return ids;
}

std::vector<std::int64_t> HeldKeys::next_line(std::string_view key) {
  const std::string of_key = has_key(table_.dialect(), "o", table_.key_param());
  std::vector<std::int64_t> ids;
  for (const sql::Row& row : first_rows(of_key, key, Line::kRowsMax).rows) {
    if (row.is_null(2)) {
      break;
    }
    ids.push_back(row.integer(0));
  }
  return ids;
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
