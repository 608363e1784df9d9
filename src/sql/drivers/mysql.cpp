#include <errmsg.h>
#include <fmt/core.h>
#include <mysql.h>
#include <mysqld_error.h>

#include "sql/dialect.h"
#include "sql/url.h"

namespace waybill::sql {
namespace {

using Handle = std::unique_ptr<MYSQL, decltype(&mysql_close)>;

Error::Kind kind_of_errno(unsigned code, Error::Kind otherwise) {
  switch (code) {
    case ER_NO_SUCH_TABLE:
      return Error::Kind::missing_table;
    case CR_CONNECTION_ERROR:
    case CR_CONN_HOST_ERROR:
    case CR_UNKNOWN_HOST:
    case CR_SERVER_GONE_ERROR:
    case CR_SERVER_LOST:
    case CR_SERVER_LOST_EXTENDED:
    case ER_CON_COUNT_ERROR:
    case ER_SERVER_SHUTDOWN:
    case ER_CONNECTION_KILLED:
    case ER_QUERY_INTERRUPTED:
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
    case ER_CHECKREAD:
    case ER_DISK_FULL:
    case ER_RECORD_FILE_FULL:
    case ER_OPTION_PREVENTS_STATEMENT:  // A read-only replica.
      return Error::Kind::unavailable;
    default:
      return otherwise;
  }
}

Error last_error(MYSQL* native, Error::Kind otherwise) {
  return {kind_of_errno(mysql_errno(native), otherwise),
          fmt::format("MySQL: {}", mysql_error(native))};
}

/// Writes parameters as literals, escaped for the connection's character set and SQL mode. That
/// takes one round trip where a prepared statement takes two.
struct LiteralWriter {
  void operator()(std::nullptr_t) const { out += "NULL"; }
  void operator()(std::int64_t value) const { out += std::to_string(value); }
  void operator()(double value) const { out += fmt::format("{}", value); }
  void operator()(std::string_view text) const { quote(" _utf8mb4'", text); }
  void operator()(Bytes bytes) const { quote(" _binary'", bytes.data); }

  void quote(std::string_view opening, std::string_view data) const {
    out += opening;
    const std::size_t start = out.size();
    out.resize(start + (2 * data.size()) + 1);
    out.resize(start + mysql_real_escape_string(native, &out[start], data.data(), data.size()));
    out += '\'';
  }

  MYSQL* native;
  std::string& out;
};

std::vector<Row> read_rows(MYSQL_RES* reply) {
  std::vector<Row> rows(mysql_num_rows(reply));
  const unsigned columns = mysql_num_fields(reply);
  for (Row& row : rows) {
    const char* const* cells = mysql_fetch_row(reply);
    const unsigned long* lengths = mysql_fetch_lengths(reply);
    row.cells.resize(columns);
    for (unsigned column = 0; column < columns; ++column) {
      if (cells[column] != nullptr) {
        row.cells[column].emplace(cells[column], lengths[column]);
      }
    }
  }
  return rows;
}

class MysqlConnection final : public Connection {
 public:
  explicit MysqlConnection(MYSQL* borrowed) : native_(borrowed) {}
  explicit MysqlConnection(Handle handle) : owned_(std::move(handle)), native_(owned_.get()) {}

  [[nodiscard]] Dialect dialect() const override { return Dialect::mysql; }

  bool in_transaction() override {
    // An error carries no status, although a deadlock ends the transaction.
    if (failed_) {
      execute("DO 0");
      failed_ = false;
    }
    unsigned status = 0;
    mariadb_get_infov(native_, MARIADB_CONNECTION_SERVER_STATUS, &status);
    return (status & SERVER_STATUS_IN_TRANS) != 0;
  }

 private:
  Result run(std::string_view statement, const std::vector<Param>& params) override {
    const std::string text = fill_placeholders(
        dialect(), statement, params.size(), [&](std::size_t index, std::string& out) {
          std::visit(LiteralWriter{native_, out}, params[index]);
        });
    if (mysql_real_query(native_, text.data(), text.size()) != 0) {
      fail();
    }
    Result result = read_result();
    while (mysql_more_results(native_) != 0) {  // A CALL ends with a status of its own.
      if (mysql_next_result(native_) != 0) {
        fail();
      }
      read_result();
    }
    return result;
  }

  Result read_result() {
    if (mysql_field_count(native_) == 0) {
      return {.affected = static_cast<std::int64_t>(mysql_affected_rows(native_))};
    }
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> reply(
        mysql_store_result(native_), mysql_free_result);
    if (!reply) {
      fail();
    }
    return {.rows = read_rows(reply.get())};
  }

  [[noreturn]] void fail() {
    failed_ = true;
    throw last_error(native_, Error::Kind::statement);
  }

  Handle owned_{nullptr, mysql_close};
  MYSQL* native_;
  bool failed_ = false;
};

void set_number(MYSQL* native, mysql_option option, unsigned value) {
  mysql_optionsv(native, option, &value);
}

void apply_url_param(MYSQL* native, const std::string& name, const std::string& value) {
  if (name == "socket") {
    mysql_optionsv(native, MARIADB_OPT_UNIXSOCKET, value.c_str());
    set_number(native, MYSQL_OPT_PROTOCOL, MYSQL_PROTOCOL_SOCKET);
  } else if (name == "ssl-ca") {
    const my_bool on = 1;
    mysql_optionsv(native, MYSQL_OPT_SSL_CA, value.c_str());
    mysql_optionsv(native, MYSQL_OPT_SSL_ENFORCE, &on);
    mysql_optionsv(native, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &on);
  } else {
    throw Error(Error::Kind::refused, "a mysql:// URL takes only the parameters socket and ssl-ca");
  }
}

}  // namespace

std::unique_ptr<Connection> open_mysql(std::string_view url, const OpenOptions& options) {
  if (dialect_of(url) != Dialect::mysql) {
    throw Error(Error::Kind::refused, "the database URL must begin with mysql://");
  }
  const ServerUrl server = parse_server_url(url, 3306);
  if (server.path.empty()) {
    throw Error(Error::Kind::refused, "the mysql:// URL must end with a database name");
  }
  Handle handle(mysql_init(nullptr), mysql_close);
  MYSQL* native = handle.get();
  const auto timeout = static_cast<unsigned>(options.timeout.count());
  set_number(native, MYSQL_OPT_CONNECT_TIMEOUT, 4);
  set_number(native, MYSQL_OPT_READ_TIMEOUT, timeout);
  set_number(native, MYSQL_OPT_WRITE_TIMEOUT, timeout);
  set_number(native, MYSQL_OPT_LOCAL_INFILE, 0);  // A server may not ask for this host's files.
  set_number(native, MYSQL_OPT_PROTOCOL, MYSQL_PROTOCOL_TCP);  // Or "localhost" ignores the port.
  mysql_optionsv(native, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  for (const auto& [name, value] : server.params) {
    apply_url_param(native, name, value);
  }
  if (mysql_real_connect(native, server.host.c_str(), server.user.c_str(), server.password.c_str(),
                         server.path.c_str(), server.port, nullptr, CLIENT_FOUND_ROWS) == nullptr) {
    throw last_error(native, Error::Kind::refused);
  }
  auto connection = std::make_unique<MysqlConnection>(std::move(handle));
  connection->execute("SET autocommit = 1");
  return connection;
}

std::unique_ptr<Connection> wrap(st_mysql* native) {
  return std::make_unique<MysqlConnection>(native);
}

}  // namespace waybill::sql
