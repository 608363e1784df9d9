#include <fmt/format.h>
#include <mysql.h>

#include <algorithm>
#include <array>

#include "library/sql/dialect.h"
#include "library/sql/drivers/mysql_errors.h"
#include "library/sql/drivers/mysql_tls.h"
#include "library/sql/url.h"

namespace waybill::sql {
namespace {

using Handle = std::unique_ptr<MYSQL, decltype(&mysql_close)>;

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
  MysqlConnection(Handle handle, std::chrono::seconds timeout)
      : owned_(std::move(handle)), native_(owned_.get()), timeout_(timeout) {}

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
  using Clock = std::chrono::steady_clock;

  Result run(std::string_view statement, const std::vector<Param>& params) override {
    const std::string text = fill_placeholders(
        dialect(), statement, params.size(), [&](std::size_t index, std::string& out) {
          std::visit(LiteralWriter{native_, out}, params[index]);
        });
    asked_at_ = Clock::now();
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
      return {.affected = static_cast<std::int64_t>(mysql_affected_rows(native_)),
              .insert_id = static_cast<std::int64_t>(mysql_insert_id(native_))};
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
    // The library reports its own time-out as a lost connection.
    if (timeout_.count() > 0 && Clock::now() - asked_at_ >= timeout_ && connection_lost(native_)) {
      throw Error(Error::Timeout::answer, "MySQL: the server did not answer in time");
    }
    throw statement_error(native_);
  }

  Handle owned_{nullptr, mysql_close};
  MYSQL* native_;
  std::chrono::seconds timeout_{};
  Clock::time_point asked_at_;
  bool failed_ = false;
};

void set_number(MYSQL* native, mysql_option option, unsigned value) {
  mysql_optionsv(native, option, &value);
}

void check_params(const ServerUrl& server) {
  static constexpr std::array kKnown{"socket", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"};
  for (const auto& [name, value] : server.params) {
    if (std::ranges::find(kKnown, name) == kKnown.end()) {
      throw Error(Error::Kind::refused,
                  fmt::format("a mysql:// URL takes only the parameters {}, and not '{}'",
                              fmt::join(kKnown, ", "), name));
    }
    if (value.empty()) {
      throw Error(Error::Kind::refused, fmt::format("the mysql:// URL's {} is empty", name));
    }
  }
}

}  // namespace

ServerUrl checked_mysql_url(std::string_view url) {
  ServerUrl server = parse_server_url(url, 3306);
  if (server.path.empty()) {
    throw Error(Error::Kind::refused, "the mysql:// URL must end with a database name");
  }
  check_params(server);
  return server;
}

std::unique_ptr<Connection> open_mysql(std::string_view url, const OpenOptions& options) {
  if (dialect_of(url) != Dialect::mysql) {
    throw Error(Error::Kind::refused, "the database URL must begin with mysql://");
  }
  const ServerUrl server = checked_mysql_url(url);
  Handle handle(mysql_init(nullptr), mysql_close);
  MYSQL* native = handle.get();
  const auto timeout = static_cast<unsigned>(options.timeout.count());
  set_number(native, MYSQL_OPT_CONNECT_TIMEOUT, 4);
  set_number(native, MYSQL_OPT_READ_TIMEOUT, timeout);
  set_number(native, MYSQL_OPT_WRITE_TIMEOUT, timeout);
  set_number(native, MYSQL_OPT_LOCAL_INFILE, 0);  // A server may not ask for this host's files.
  set_number(native, MYSQL_OPT_PROTOCOL, MYSQL_PROTOCOL_TCP);  // Or "localhost" ignores the port.
  mysql_optionsv(native, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  if (const auto socket = server.params.find("socket"); socket != server.params.end()) {
    mysql_optionsv(native, MARIADB_OPT_UNIXSOCKET, socket->second.c_str());
    set_number(native, MYSQL_OPT_PROTOCOL, MYSQL_PROTOCOL_SOCKET);
  }
  set_up_tls(native, server);
  if (mysql_real_connect(native, server.host.c_str(), server.user.c_str(), server.password.c_str(),
                         server.path.c_str(), server.port, nullptr, CLIENT_FOUND_ROWS) == nullptr) {
    throw login_error(native);
  }
  auto connection = std::make_unique<MysqlConnection>(std::move(handle), options.timeout);
  connection->execute(
      fmt::format("SET autocommit = 1, completion_type = 'NO_CHAIN', {}", kMysqlWholeResults));
  return connection;
}

std::unique_ptr<Connection> wrap(st_mysql* native) {
  return std::make_unique<MysqlConnection>(native);
}

}  // namespace waybill::sql
