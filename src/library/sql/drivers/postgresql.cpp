#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <cstdlib>

#include "library/sql/dialect.h"
#include "library/sql/drivers/postgresql_errors.h"
#include "library/sql/url.h"

namespace waybill::sql {
namespace {

using Session = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr Oid kInferredOid = 0;
constexpr Oid kByteaOid = 17;
constexpr Oid kBigintOid = 20;

/// Parameters in the parallel arrays that libpq takes.
struct ParamArrays {
  explicit ParamArrays(const std::vector<Param>& params) {
    texts.reserve(params.size());  // `values` points into these.
    for (const Param& param : params) {
      std::visit([this](auto value) { add(value); }, param);
    }
  }

  void add(std::nullptr_t) { push(kInferredOid, nullptr); }
  void add(std::int64_t value) { push_text(kBigintOid, std::to_string(value)); }
  void add(double value) { push_text(kInferredOid, fmt::format("{}", value)); }
  void add(Bytes bytes) {
    push(kByteaOid, bytes.data.empty() ? "" : bytes.data.data(), bytes.data.size());
  }
  void add(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) {
      throw Error(Error::Kind::statement, "PostgreSQL: text cannot hold a NUL; pass it as Bytes");
    }
    push_text(kInferredOid, std::string(text));
  }

  void push_text(Oid type, std::string text) {
    push(type, texts.emplace_back(std::move(text)).c_str());
  }
  void push(Oid type, const char* value, std::size_t length = 0) {
    types.push_back(type);
    values.push_back(value);
    lengths.push_back(static_cast<int>(length));
    binary.push_back(type == kByteaOid ? 1 : 0);
  }

  std::vector<std::string> texts;
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> binary;
};

std::optional<std::string> read_cell(const PGresult* reply, int row, int column) {
  if (PQgetisnull(reply, row, column) != 0) {
    return std::nullopt;
  }
  const char* text = PQgetvalue(reply, row, column);
  if (PQftype(reply, column) != kByteaOid) {
    return std::string(text, PQgetlength(reply, row, column));
  }
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), PQfreemem);
  if (!bytes) {
    throw std::bad_alloc();
  }
  return std::string(reinterpret_cast<const char*>(bytes.get()), size);
}

Result read_reply(PGresult* reply) {
  Result result{.rows = std::vector<Row>(PQntuples(reply)),
                .affected = std::strtoll(PQcmdTuples(reply), nullptr, 10)};
  const int columns = PQnfields(reply);
  for (int index = 0; Row & row : result.rows) {
    row.cells.reserve(columns);
    for (int column = 0; column < columns; ++column) {
      row.cells.push_back(read_cell(reply, index, column));
    }
    ++index;
  }
  return result;
}

class PostgresqlConnection final : public Connection {
 public:
  explicit PostgresqlConnection(PGconn* borrowed) : native_(borrowed) {}
  PostgresqlConnection(Session session, std::chrono::milliseconds timeout)
      : owned_(std::move(session)),
        native_(owned_.get()),
        timeout_ms_(static_cast<int>(timeout.count())) {}

  [[nodiscard]] Dialect dialect() const override { return Dialect::postgresql; }
  bool in_transaction() override { return PQtransactionStatus(native_) == PQTRANS_INTRANS; }
  [[nodiscard]] int notification_socket() const override { return PQsocket(native_); }

  /// A pooler answers the login itself, with a process id of its own making.
  bool behind_pooler() override {
    return execute("SELECT pg_backend_pid()").rows.at(0).integer(0) != PQbackendPID(native_);
  }

  bool take_notifications() override {
    receive();
    bool any = false;
    while (PGnotify* notification = PQnotifies(native_)) {
      PQfreemem(notification);
      any = true;
    }
    return any;
  }

 private:
  Result run(std::string_view statement, const std::vector<Param>& params) override {
    const std::string numbered = fill_placeholders(
        dialect(), statement, params.size(),
        [](std::size_t index, std::string& out) { out += '$' + std::to_string(index + 1); });
    const ParamArrays arrays(params);
    if (PQsendQueryParams(native_, numbered.c_str(), static_cast<int>(params.size()),
                          arrays.types.data(), arrays.values.data(), arrays.lengths.data(),
                          arrays.binary.data(), 0) == 0) {
      fail_connection();
    }
    const Reply reply = next_reply();
    const ExecStatusType status = PQresultStatus(reply.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
      throw Error(Error::Kind::statement, "PostgreSQL: COPY needs libpq's own calls");
    }
    if (status == PGRES_FATAL_ERROR) {
      fail_statement(reply.get());
    }
    skip_replies();
    return read_reply(reply.get());
  }

  /// Outside a transaction, a commit that fails does so after the statement's own reply.
  void skip_replies() {
    while (const Reply reply = next_reply()) {
      if (PQresultStatus(reply.get()) == PGRES_FATAL_ERROR) {
        fail_statement(reply.get());
      }
    }
  }

  /// libpq's own wait has no time limit, and a server can vanish without closing the socket.
  Reply next_reply() {
    while (PQisBusy(native_) != 0) {
      const int unsent = PQflush(native_);
      pollfd socket{.fd = PQsocket(native_),
                    .events = static_cast<short>(unsent == 1 ? POLLIN | POLLOUT : POLLIN)};
      if (poll(&socket, 1, timeout_ms_) == 0) {
        throw Error(Error::Timeout::answer, "PostgreSQL: the server did not answer in time");
      }
      receive();
    }
    return {PQgetResult(native_), PQclear};
  }

  void receive() {
    if (PQconsumeInput(native_) == 0) {
      fail_connection();
    }
  }

  [[noreturn]] void fail_connection() const {
    throw Error(Error::Kind::unavailable, fmt::format("PostgreSQL: {}", PQerrorMessage(native_)));
  }

  [[noreturn]] void fail_statement(const PGresult* reply) {
    if (!ends_session(reply)) {
      while (next_reply()) {
      }
    }
    throw statement_error(reply);
  }

  Session owned_{nullptr, PQfinish};
  PGconn* native_;
  int timeout_ms_ = -1;
};

}  // namespace

/// libpq's complaints about a URL quote it, password and all.
void check_postgresql_url(const std::string& url) {
  refuse_spilled_password(url);
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
  if (parsed == nullptr) {
    refuse_malformed_url();
  }
  bool numeric_port = true;  // With the host left out, a password is read as the port.
  for (const PQconninfoOption* option = parsed; option->keyword != nullptr; ++option) {
    if (option->val != nullptr && std::string_view(option->keyword) == "port") {
      numeric_port =
          std::string_view(option->val).find_first_not_of("0123456789,") == std::string_view::npos;
    }
  }
  PQconninfoFree(parsed);
  if (!numeric_port) {
    refuse_malformed_url();
  }
}

std::unique_ptr<Connection> open_postgresql(std::string_view url, const OpenOptions& options) {
  if (dialect_of(url) != Dialect::postgresql) {
    throw Error(Error::Kind::refused, "the database URL must begin with postgresql://");
  }
  const std::string target(url);
  check_postgresql_url(target);
  // The URL comes last, so that its own parameters win.
  const std::array<const char*, 5> names{"connect_timeout", "client_encoding",
                                         "fallback_application_name", "dbname", nullptr};
  const std::array<const char*, 5> values{"4", "UTF8", "waybill", target.c_str(), nullptr};
  Session session(PQconnectdbParams(names.data(), values.data(), 1), PQfinish);
  if (PQstatus(session.get()) != CONNECTION_OK) {
    retry_login(session.get());
  }
  PQsetNoticeProcessor(session.get(), [](void*, const char*) {}, nullptr);
  PQsetnonblocking(session.get(), 1);
  const char* encoding = PQparameterStatus(session.get(), "server_encoding");
  const bool holds_any_bytes = encoding != nullptr && std::string_view(encoding) == "SQL_ASCII";
  auto connection = std::make_unique<PostgresqlConnection>(std::move(session), options.timeout);
  if (holds_any_bytes) {
    // It converts nothing, but would fail every read that meets a value which is not UTF-8.
    // Poolers keep this setting apart for each client.
    connection->execute("SET client_encoding = 'SQL_ASCII'");
  }
  return connection;
}

std::unique_ptr<Connection> wrap(pg_conn* native) {
  return std::make_unique<PostgresqlConnection>(native);
}

}  // namespace waybill::sql
