#include "library/sql/dialect.h"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::sql {
namespace {

/// The length of the quoted text or comment that `rest` begins with; 1 for any other character.
std::size_t token_length(Dialect dialect, std::string_view rest) {
  const auto through = [&](std::string_view end) {
    const std::size_t at = rest.find(end, 2);
    return at == std::string_view::npos ? rest.size() : at + end.size();
  };
  if (rest.starts_with("--")) {
    return through("\n");
  }
  if (rest.starts_with("/*")) {
    return through("*/");
  }
  const char quote = rest.front();
  if (quote != '\'' && quote != '"' && quote != '`') {
    return 1;
  }
  std::size_t at = 1;
  while (at < rest.size() && rest[at] != quote) {
    at += dialect == Dialect::mysql && rest[at] == '\\' ? 2 : 1;
  }
  return std::min(at + 1, rest.size());
}

}  // namespace

Dialect dialect_of(std::string_view url) {
  if (url.starts_with("postgresql://") || url.starts_with("postgres://")) {
    return Dialect::postgresql;
  }
  if (url.starts_with("mysql://") || url.starts_with("mariadb://")) {
    return Dialect::mysql;
  }
  if (url.starts_with("sqlite:")) {
    return Dialect::sqlite;
  }
  throw Error(Error::Kind::refused,
              "the database URL must begin with postgresql://, mysql:// or sqlite:");
}

std::string_view Spellings::in(Dialect dialect) const {
  if (dialect == Dialect::postgresql) {
    return postgresql;
  }
  return dialect == Dialect::mysql ? mysql : sqlite;
}

std::string now(Dialect dialect, std::chrono::milliseconds offset) {
  static constexpr Spellings kClock{
      "statement_timestamp()", "UTC_TIMESTAMP(3)",
      "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)"};
  static constexpr Spellings kMoved{"({} + {} * interval '1 millisecond')",
                                    "({} + INTERVAL {} * 1000 MICROSECOND)", "({} + {})"};
  if (offset.count() == 0) {
    return std::string(kClock.in(dialect));
  }
  return fmt::format(fmt::runtime(kMoved.in(dialect)), kClock.in(dialect), offset.count());
}

std::string time_from_ms(Dialect dialect, std::string_view milliseconds) {
  static constexpr Spellings kForm{
      "(timestamptz 'epoch' + {} * interval '1 millisecond')",
      "(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {} * 1000 MICROSECOND)", "{}"};
  return fmt::format(fmt::runtime(kForm.in(dialect)), milliseconds);
}

std::string ms_from_time(Dialect dialect, std::string_view time) {
  static constexpr Spellings kForm{
      "CAST(extract(epoch FROM {}) * 1000 AS bigint)",
      "(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {}) DIV 1000)",
      "CAST({} AS INTEGER)"};
  return fmt::format(fmt::runtime(kForm.in(dialect)), time);
}

std::string insert_if_absent(Dialect dialect, std::string_view rest) {
  return dialect == Dialect::mysql ? fmt::format("INSERT IGNORE INTO {}", rest)
                                   : fmt::format("INSERT INTO {} ON CONFLICT DO NOTHING", rest);
}

std::string fill_placeholders(Dialect dialect, std::string_view statement, std::size_t count,
                              const std::function<void(std::size_t, std::string&)>& write) {
  if (count == 0) {
    return std::string(statement);
  }
  std::string filled;
  std::size_t found = 0;
  while (!statement.empty()) {
    const std::size_t length = token_length(dialect, statement);
    if (statement.front() != '?') {
      filled += statement.substr(0, length);
    } else if (++found <= count) {
      write(found - 1, filled);
    }
    statement.remove_prefix(length);
  }
  if (found != count) {
    throw Error(Error::Kind::statement,
                fmt::format("the statement has {} placeholders but {} parameters", found, count));
  }
  return filled;
}

}  // namespace waybill::sql
