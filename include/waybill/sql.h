#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// The drivers' own names for PGconn, MYSQL and sqlite3.
struct pg_conn;
struct st_mysql;
struct sqlite3;

/// Just enough of a database connection for the outbox, the inbox and the handlers beside them.
namespace waybill::sql {

enum class Dialect { postgresql, mysql, sqlite };

/// What every call here throws. Its text is one line, and never holds a password.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    unavailable,    ///< An outage, a deadlock or a lock time-out: the same call may work later.
    refused,        ///< A wrong URL, login or database.
    missing_table,  ///< The statement names a table that does not exist.
    statement,      ///< Anything else that is wrong with the statement or its data.
  };

  /// Which time limit ended the call, if one did.
  enum class Timeout {
    none,
    lock,       ///< The server's, on a wait for a lock. The kind is `unavailable`.
    statement,  ///< The server's, on a statement or a transaction. The kind is `statement`.
    answer,     ///< `OpenOptions::timeout`, on a silent server. The kind is `unavailable`.
  };

  Error(Kind kind, std::string_view text);
  Error(Timeout timeout, std::string_view text);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Timeout timeout() const { return timeout_; }

  /// Whether waiting may help: an outage, or any time-out.
  [[nodiscard]] bool may_pass() const {
    return kind_ == Kind::unavailable || timeout_ != Timeout::none;
  }

 private:
  Kind kind_;
  Timeout timeout_ = Timeout::none;
};

/// Marks a parameter as bytes rather than text.
struct Bytes {
  std::string_view data;
};

/// The value for one `?`. It does not own its text, which must outlive the call.
using Param = std::variant<std::nullptr_t, std::int64_t, double, std::string_view, Bytes>;

struct Row {
  /// Empty for NULL. Bytes come as they are, and other types in the database's text form.
  std::vector<std::optional<std::string>> cells;

  [[nodiscard]] bool is_null(std::size_t column) const { return !cells.at(column); }
  /// NULL reads as "".
  [[nodiscard]] std::string_view text(std::size_t column) const;
  /// NULL reads as 0. Throws if the cell is not an integer.
  [[nodiscard]] std::int64_t integer(std::size_t column) const;
};

struct Result {
  std::vector<Row> rows;
  /// The rows that an INSERT, UPDATE or DELETE matched.
  std::int64_t affected = 0;
  /// On MySQL, which has no RETURNING: the AUTO_INCREMENT value that an INSERT used.
  std::int64_t insert_id = 0;
};

/// One session with a database, for one thread at a time. Every call blocks. It never reconnects,
/// because that would lose a transaction silently: after `Kind::unavailable`, open another.
class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  /// Runs one statement. On every database, `?` stands for the next of `params`.
  Result execute(std::string_view statement, const std::vector<Param>& params = {}) {
    return run(statement, params);
  }

  [[nodiscard]] virtual Dialect dialect() const = 0;

  /// Whether a transaction is open and can still be committed.
  [[nodiscard]] virtual bool in_transaction() = 0;

  /// Whether PostgreSQL is reached through a pooler, which may lend the server's session to others
  /// between transactions, with whatever was set or locked in it.
  [[nodiscard]] virtual bool behind_pooler() { return false; }

  /// A descriptor that becomes readable when a NOTIFY arrives; -1 except on PostgreSQL.
  [[nodiscard]] virtual int notification_socket() const { return -1; }

  /// Discards the notifications received so far, and says whether there were any. Never blocks.
  virtual bool take_notifications() { return false; }

 private:
  virtual Result run(std::string_view statement, const std::vector<Param>& params) = 0;
};

/// Begins a transaction, and rolls it back unless it is committed.
class Transaction {
 public:
  explicit Transaction(Connection& connection);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  /// Throws if the database has already given the transaction up, as after a swallowed error.
  void commit();

 private:
  Connection& connection_;
  bool committed_ = false;
};

struct OpenOptions {
  /// Whether a missing SQLite file is created. A new one is put in WAL mode.
  bool create = true;
  /// How long a server may stay silent, or an SQLite file locked, before a call fails.
  std::chrono::seconds timeout{60};
};

/// Opens a fresh connection each time it is called.
using Source = std::function<std::unique_ptr<Connection>()>;

/// Takes any of the URLs below. In the CMake target `waybill::sql_all`, which needs all drivers.
[[nodiscard]] std::unique_ptr<Connection> open(std::string_view url,
                                               const OpenOptions& options = {});

// `wrap` borrows the caller's connection: statements join its open transaction, none of its
// settings change, and it is not closed.

/// In `waybill::postgresql`. The URL is libpq's: postgresql://user:password@host:port/database.
[[nodiscard]] std::unique_ptr<Connection> open_postgresql(std::string_view url,
                                                          const OpenOptions& options = {});
[[nodiscard]] std::unique_ptr<Connection> wrap(pg_conn* native);

/// In `waybill::mysql`. The URL is mysql://user:password@host:port/database, with the parameters
/// `socket`, `ssl-mode`, `ssl-ca`, `ssl-cert` and `ssl-key`. TLS is used if the server offers it.
[[nodiscard]] std::unique_ptr<Connection> open_mysql(std::string_view url,
                                                     const OpenOptions& options = {});
[[nodiscard]] std::unique_ptr<Connection> wrap(st_mysql* native);

/// In `waybill::sqlite`. The URL is sqlite:PATH.
[[nodiscard]] std::unique_ptr<Connection> open_sqlite(std::string_view url,
                                                      const OpenOptions& options = {});
[[nodiscard]] std::unique_ptr<Connection> wrap(sqlite3* native);

}  // namespace waybill::sql
