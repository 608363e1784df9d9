#include <fmt/core.h>

#include <charconv>

#include "waybill/sql.h"

namespace waybill::sql {
namespace {

/// Drivers spread a message over several indented lines.
std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) > ' ') {
      line += c;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) {
    line.pop_back();
  }
  return line;
}

}  // namespace

Error::Error(Kind kind, std::string_view text)
    : std::runtime_error(on_one_line(text)), kind_(kind) {}

Error::Error(Timeout timeout, std::string_view text)
    : Error(timeout == Timeout::statement ? Kind::statement : Kind::unavailable, text) {
  timeout_ = timeout;
}

std::string_view Row::text(std::size_t column) const {
  const auto& cell = cells.at(column);
  return cell ? std::string_view(*cell) : std::string_view("");
}

std::int64_t Row::integer(std::size_t column) const {
  if (is_null(column)) {
    return 0;
  }
  const std::string_view digits = text(column);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) {
    throw Error(Error::Kind::statement, fmt::format("column {} is not an integer", column));
  }
  return value;
}

Transaction::Transaction(Connection& connection) : connection_(connection) {
  if (connection.in_transaction()) {
    // MySQL would commit the open one.
    throw Error(Error::Kind::statement, "a transaction is already open on this connection");
  }
  // SQLite cannot wait for the write lock once a transaction has read.
  connection.execute(connection.dialect() == Dialect::sqlite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  if (committed_) {
    return;
  }
  try {
    connection_.execute("ROLLBACK");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the transaction is gone already.
  }
}

void Transaction::commit() {
  if (!connection_.in_transaction()) {
    throw Error(Error::Kind::statement, "the transaction was already rolled back or ended");
  }
  connection_.execute("COMMIT");
  committed_ = true;
}

}  // namespace waybill::sql
