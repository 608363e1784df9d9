#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "waybill/consumer.h"
#include "waybill/sql.h"

/// Wraps a consumer's handler so that it takes effect once per key: the message id, plus an
/// optional fingerprint.
///
///     Consumer consumer(connection, "billing", inbox::once("billing", database, charge));
///
/// A repeat is answered `done` without running the handler. While the store is down the answer is
/// `postpone`, so the message waits. A message with no key throws, and so is retried and then
/// parked. The wrapped handler blocks on its store, and is safe on any number of workers.
namespace waybill::inbox {

/// Keys with a time to live, shared by every consumer. Each call is atomic, blocks, is safe on any
/// thread, and throws `sql::Error`.
class KeyStore {
 public:
  enum class State : std::uint8_t { free, claimed, done };

  KeyStore() = default;
  KeyStore(const KeyStore&) = delete;
  KeyStore& operator=(const KeyStore&) = delete;
  virtual ~KeyStore() = default;

  /// Returns the state that it found. A key that is `free`, or already `owner`'s, is reported as
  /// `free`, and is then `owner`'s for `lease`.
  virtual State claim(std::string_view key, std::string_view owner,
                      std::chrono::milliseconds lease) = 0;

  /// Frees the key if it is still `owner`'s.
  virtual void release(std::string_view key, std::string_view owner) = 0;

  virtual void mark_done(std::string_view key, std::chrono::milliseconds keep) = 0;
  [[nodiscard]] virtual bool is_done(std::string_view key) = 0;
};

/// In the CMake target `waybill::redis`. The URL is redis://[user]:password@host:port/database.
/// Throws `sql::Error` for a wrong URL or login, but not for an outage.
[[nodiscard]] std::shared_ptr<KeyStore> open_redis(std::string_view url);

struct Options {
  /// Tells apart messages that share an id, such as by a version header or the whole body.
  std::function<std::string(const Delivery&)> fingerprint{};
  /// A key is remembered for at least this long.
  std::chrono::milliseconds keep = std::chrono::days{30};

  /// SQL only: how many tables, in each database, the keys are spread over.
  int tables = 1;
  /// SQL only: what is hashed to choose the database and table, if not the message id. It must be
  /// the same for every copy of a message.
  std::function<std::string(const Delivery&)> shard_by{};
  /// SQL only: remembers committed keys, to spare the database a repeat. It may be down or empty.
  std::shared_ptr<KeyStore> cache{};

  /// Redis only: how long a dead consumer's claim lasts. A running handler's claim is renewed.
  std::chrono::milliseconds lease = std::chrono::seconds{30};

  /// Gets one line when a store fails and one when it is back. The default writes to stderr.
  std::function<void(std::string_view)> log{};
};

/// Runs inside an open transaction on `database`, which it must not end. `done` commits its work
/// together with the key; any other answer, or an exception, rolls both back.
using SqlHandler = std::function<Verdict(const Delivery&, sql::Connection& database)>;

/// `name` tells this consumer's keys from those of others that get the same messages.
///
/// Blocks while it creates any missing table. Throws `sql::Error` for a wrong URL or login, or if
/// `name` has been used with other databases or another `tables`, but not for an outage.
[[nodiscard]] Handler once(std::string_view name, sql::Source database, SqlHandler handler,
                           Options options = {});

/// Spreads the keys over several databases. The handler gets the one that holds its key.
[[nodiscard]] Handler once(std::string_view name, std::vector<sql::Source> databases,
                           SqlHandler handler, Options options = {});

/// Claims the key, runs the handler, and marks the key done before the message is acknowledged.
/// A crash between the last two runs the handler again. Owns one thread, which renews claims.
[[nodiscard]] Handler once(std::string_view name, std::shared_ptr<KeyStore> store, Handler handler,
                           Options options = {});

/// The statements that `once` runs if a table is missing, for those who migrate by other means.
[[nodiscard]] std::vector<std::string> schema(sql::Dialect dialect, int tables = 1);

}  // namespace waybill::inbox
