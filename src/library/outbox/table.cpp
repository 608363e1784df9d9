#include "library/outbox/table.h"

#include <fmt/format.h>

#include "library/sql/dialect.h"

namespace waybill::outbox {

std::string OutboxTable::by(std::string_view index, std::string_view alias) const {
  std::string hint;
  if (dialect() == sql::Dialect::mysql) {
    hint = fmt::format(" FORCE INDEX ({})", index.empty() ? "PRIMARY" : index);
  } else if (dialect() == sql::Dialect::sqlite) {
    hint = index.empty() ? " NOT INDEXED" : fmt::format(" INDEXED BY {}", index);
  }
  return fmt::format("waybill_outbox AS {}{}", alias, hint);
}

std::string OutboxTable::ordering_key() const {
  static constexpr sql::Spellings kKey{
      "left(COALESCE(NULLIF(o.ordering_key, ''), o.headers ->> 'x-schedule-key'), 255)",
      "LEFT(COALESCE(NULLIF(CAST(o.ordering_key AS BINARY), ''),"
      " CAST(JSON_UNQUOTE(JSON_EXTRACT(o.headers, '$.\"x-schedule-key\"')) AS BINARY)), 255)",
      "substr(COALESCE(NULLIF(CAST(o.ordering_key AS TEXT), ''),"
      " CASE WHEN json_valid(CAST(o.headers AS TEXT))"
      " THEN json_extract(CAST(o.headers AS TEXT), '$.\"x-schedule-key\"') END), 1, 255)"};
  return fmt::format("CASE WHEN o.deliver_at IS NULL THEN NULLIF({}, '') END", kKey.in(dialect()));
}

std::string OutboxTable::key_bytes(std::string_view key) const {
  static constexpr sql::Spellings kForm{"convert_to({}, getdatabaseencoding())", "{}", "{}"};
  return fmt::format(fmt::runtime(kForm.in(dialect())), key);
}

std::string_view OutboxTable::key_param() const {
  static constexpr sql::Spellings kForm{"convert_from(?, getdatabaseencoding())", "?",
                                        "CAST(? AS TEXT)"};
  return kForm.in(dialect());
}

std::string OutboxTable::id_among(std::span<const std::int64_t> ids) const {
  // Behind a subquery on PostgreSQL, whose planner would weigh each item of a list.
  static constexpr sql::Spellings kForm{"o.id = ANY(ARRAY(SELECT unnest('{{{}}}'::bigint[])))",
                                        "o.id IN ({})", "o.id IN ({})"};
  return fmt::format(fmt::runtime(kForm.in(dialect())), fmt::join(ids, ","));
}

std::vector<std::int64_t> OutboxTable::select_ids(const std::string& query,
                                                  const std::vector<sql::Param>& params) const {
  std::vector<std::int64_t> ids;
  for (const sql::Row& row : database_.execute(query, params).rows) {
    ids.push_back(row.integer(0));
  }
  std::ranges::sort(ids);
  return ids;
}

std::int64_t OutboxTable::last_id() const {
  return database_.execute("SELECT MAX(id) FROM waybill_outbox").rows.at(0).integer(0);
}

std::vector<std::int64_t> OutboxTable::unlocked(std::span<const std::int64_t> ids,
                                                std::string_view condition) const {
  return ids.empty() ? std::vector<std::int64_t>() : select_ids(select_unlocked(ids, condition));
}

std::int64_t OutboxTable::update(std::span<const std::int64_t> ids, std::string_view assignments,
                                 std::string_view condition,
                                 const std::vector<sql::Param>& params) const {
  return run_on(ids, fmt::format("UPDATE {} SET {}", by(), assignments), condition, params);
}

std::int64_t OutboxTable::remove(std::span<const std::int64_t> ids, std::string_view status) const {
  const std::string_view target = dialect() == sql::Dialect::mysql ? "o " : "";
  return run_on(ids, fmt::format("DELETE {}FROM {}", target, by()),
                fmt::format("COALESCE(o.status, '') = '{}'", status));
}

std::string OutboxTable::select_unlocked(std::span<const std::int64_t> ids,
                                         std::string_view condition) const {
  return fmt::format("SELECT o.id FROM {} WHERE {} AND {}{}", by(), id_among(ids), condition,
                     dialect() == sql::Dialect::sqlite ? "" : " FOR UPDATE SKIP LOCKED");
}

std::string OutboxTable::targets(std::span<const std::int64_t> ids) const {
  if (locked_ == Locked::wait || dialect() == sql::Dialect::sqlite) {
    return id_among(ids);
  }
  if (dialect() == sql::Dialect::postgresql) {
    return fmt::format("o.id = ANY(ARRAY({}))", select_unlocked(ids, "TRUE"));
  }
  // MySQL allows no subquery on the table that is being changed. A row that is locked between the
  // two statements costs one lock time-out, and is skipped after that.
  const std::vector<std::int64_t> free = unlocked(ids);
  return free.empty() ? "1 = 0" : id_among(free);
}

std::int64_t OutboxTable::run_on(std::span<const std::int64_t> ids, std::string_view action,
                                 std::string_view condition,
                                 const std::vector<sql::Param>& params) const {
  std::int64_t count = 0;
  in_pieces(ids, kBatchRows, [&](std::span<const std::int64_t> some) {
    const std::string statement =
        fmt::format("{} WHERE {} AND {}", action, targets(some), condition);
    count += database_.execute(statement, params).affected;
  });
  return count;
}

}  // namespace waybill::outbox
