#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "waybill/sql.h"

/// The pieces of SQL that the databases spell differently. A *time* is a `timestamptz` on
/// PostgreSQL, a UTC `DATETIME(3)` on MySQL, and epoch milliseconds on SQLite.
namespace waybill::sql {

/// The dialect of a postgresql://, mysql:// or sqlite: URL. Throws for any other.
[[nodiscard]] Dialect dialect_of(std::string_view url);

/// One text in each dialect's spelling.
struct Spellings {
  std::string_view postgresql;
  std::string_view mysql;
  std::string_view sqlite;

  [[nodiscard]] std::string_view in(Dialect dialect) const;
};

/// Assignments that undo MySQL's limits on a SELECT, one of which cuts results short in silence.
inline constexpr std::string_view kMysqlWholeResults =
    "sql_select_limit = 18446744073709551615, sql_big_selects = 1";

/// The time by the database's clock, moved by `offset`.
[[nodiscard]] std::string now(Dialect dialect, std::chrono::milliseconds offset = {});

/// Turns an expression in epoch milliseconds into a time, and back.
[[nodiscard]] std::string time_from_ms(Dialect dialect, std::string_view milliseconds);
[[nodiscard]] std::string ms_from_time(Dialect dialect, std::string_view time);

/// An INSERT that affects no row if the key is taken. `rest` is "table (columns) VALUES (…)".
/// MySQL would also cut an overlong value short without complaint, so check lengths first.
[[nodiscard]] std::string insert_if_absent(Dialect dialect, std::string_view rest);

/// For drivers: copies `statement`, letting `write` append parameter number N in place of the Nth
/// `?` outside quotes and comments. With no parameters a `?` is left alone.
[[nodiscard]] std::string fill_placeholders(
    Dialect dialect, std::string_view statement, std::size_t count,
    const std::function<void(std::size_t, std::string&)>& write);

}  // namespace waybill::sql
