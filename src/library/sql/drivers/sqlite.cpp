#include <fmt/core.h>
#include <sqlite3.h>

#include <thread>

#include "library/sql/dialect.h"

namespace waybill::sql {
namespace {

using File = std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)>;
using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

Error::Kind kind_of_result(int code, std::string_view text) {
  switch (code) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_IOERR:
    case SQLITE_FULL:
    case SQLITE_NOMEM:
    case SQLITE_PROTOCOL:
      return Error::Kind::unavailable;
    case SQLITE_CANTOPEN:
    case SQLITE_NOTADB:
    case SQLITE_READONLY:
      return Error::Kind::refused;
    default:
      return text.starts_with("no such table") ? Error::Kind::missing_table
                                               : Error::Kind::statement;
  }
}

struct Binder {
  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, start(text), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(Bytes bytes) const {
    return sqlite3_bind_blob64(statement, index, start(bytes.data), bytes.data.size(),
                               SQLITE_STATIC);
  }

  /// A null pointer would bind NULL.
  static const char* start(std::string_view data) { return data.empty() ? "" : data.data(); }

  sqlite3_stmt* statement;
  int index;
};

Row read_current_row(sqlite3_stmt* statement) {
  Row row;
  row.cells.resize(sqlite3_column_count(statement));
  for (int column = 0; auto& cell : row.cells) {
    sqlite3_value* value = sqlite3_column_value(statement, column++);
    const int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER) {
      cell = std::to_string(sqlite3_value_int64(value));
    } else if (type != SQLITE_NULL) {
      const void* data =
          type == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);
      cell.emplace(data == nullptr ? "" : static_cast<const char*>(data),
                   sqlite3_value_bytes(value));
    }
  }
  return row;
}

class SqliteConnection final : public Connection {
 public:
  explicit SqliteConnection(sqlite3* borrowed) : native_(borrowed) {}
  SqliteConnection(File file, std::chrono::milliseconds timeout)
      : owned_(std::move(file)), native_(owned_.get()), timeout_(timeout) {
    sqlite3_busy_handler(native_, wait_for_lock, this);
  }

  [[nodiscard]] Dialect dialect() const override { return Dialect::sqlite; }
  bool in_transaction() override { return sqlite3_get_autocommit(native_) == 0; }

 private:
  /// SQLite's own handler backs off to 100 ms, and so starves beside a busy writer.
  static int wait_for_lock(void* self, int waits) {
    constexpr std::chrono::microseconds kPause{500};
    std::this_thread::sleep_for(kPause);
    return waits * kPause < static_cast<SqliteConnection*>(self)->timeout_ ? 1 : 0;
  }

  Result run(std::string_view text, const std::vector<Param>& params) override {
    const Statement statement = prepare(text);
    for (int index = 0; const Param& param : params) {
      require(std::visit(Binder{statement.get(), ++index}, param) == SQLITE_OK);
    }
    if (const int wanted = sqlite3_bind_parameter_count(statement.get());
        wanted != std::ssize(params)) {
      throw Error(Error::Kind::statement,
                  fmt::format("SQLite: the statement takes {} parameters", wanted));
    }
    Result result;
    int step = 0;
    while ((step = sqlite3_step(statement.get())) == SQLITE_ROW) {
      result.rows.push_back(read_current_row(statement.get()));
    }
    require(step == SQLITE_DONE);
    if (sqlite3_stmt_readonly(statement.get()) == 0) {
      result.affected = sqlite3_changes(native_);
    }
    return result;
  }

  Statement prepare(std::string_view text) {
    sqlite3_stmt* prepared = nullptr;
    const char* tail = nullptr;
    require(sqlite3_prepare_v2(native_, text.data(), static_cast<int>(text.size()), &prepared,
                               &tail) == SQLITE_OK);
    Statement statement(prepared, sqlite3_finalize);
    if (!statement || text.find_first_not_of("; \t\r\n", tail - text.data()) != text.npos) {
      throw Error(Error::Kind::statement, "SQLite: pass exactly one statement");
    }
    return statement;
  }

  void require(bool succeeded) const {
    if (!succeeded) {
      const std::string_view text = sqlite3_errmsg(native_);
      throw Error(kind_of_result(sqlite3_errcode(native_) & 0xff, text),
                  fmt::format("SQLite: {}", text));
    }
  }

  File owned_{nullptr, sqlite3_close_v2};
  sqlite3* native_;
  std::chrono::milliseconds timeout_{};
};

/// WAL lets readers run beside the writer. The mode of a file with content is its owner's choice.
void use_wal_if_new(Connection& connection) {
  try {
    if (connection.execute("PRAGMA page_count").rows.at(0).integer(0) == 0) {
      connection.execute("PRAGMA journal_mode = WAL");
    }
  } catch (const Error& error) {
    // This pragma does not wait for a lock, which means that someone else is creating the file.
    if (error.kind() != Error::Kind::unavailable) {
      throw;
    }
  }
}

}  // namespace

std::unique_ptr<Connection> open_sqlite(std::string_view url, const OpenOptions& options) {
  constexpr std::string_view kScheme = "sqlite:";
  if (!url.starts_with(kScheme) || url == kScheme) {
    throw Error(Error::Kind::refused, "the database URL must have the form sqlite:PATH");
  }
  const std::string path(url.substr(kScheme.size()));
  const int flags =
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (options.create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* native = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &native, flags, nullptr);
  File file(native, sqlite3_close_v2);
  if (opened != SQLITE_OK) {
    // A server's URL under the wrong scheme may hold a password.
    throw Error(Error::Kind::refused,
                fmt::format("SQLite: {}: {}", sqlite3_errstr(opened),
                            std::string_view(path).substr(path.rfind('@') + 1)));
  }
  auto connection = std::make_unique<SqliteConnection>(std::move(file), options.timeout);
  if (options.create) {
    use_wal_if_new(*connection);
  }
  return connection;
}

std::unique_ptr<Connection> wrap(sqlite3* native) {
  return std::make_unique<SqliteConnection>(native);
}

}  // namespace waybill::sql
