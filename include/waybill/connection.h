#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "waybill/error.h"
#include "waybill/message.h"

namespace waybill {

namespace client {
class Session;
}

/// PEM files for `amqps://`. The broker's certificate and host name are always verified.
struct TlsOptions {
  /// The authorities to trust; empty for the system's.
  std::string ca_file{};
  /// The client's own certificate, for brokers that ask for one.
  std::string cert_file{};
  std::string key_file{};
};

struct ConnectionOptions {
  /// Shown in the broker's list of connections.
  std::string name{};
  TlsOptions tls{};
  /// A broker that is silent for twice this long counts as lost. Zero turns heartbeats off.
  std::chrono::seconds heartbeat{10};
  /// How long one address may take to connect and log in. Where a host name has several, each is
  /// tried, and one that does not accept the connection holds up the next by at most 250 ms.
  std::chrono::milliseconds connect_timeout{5'000};
  /// The wait between rounds of reconnecting doubles from the first of these to the second.
  std::chrono::milliseconds reconnect_wait_min{100};
  std::chrono::milliseconds reconnect_wait_max{3'000};
  /// Gets one line for each lost or regained connection and each exception from a handler. It is
  /// called on any of the library's threads and must not block. The default writes to stderr.
  std::function<void(std::string_view)> log{};
  /// If set, it is called in place of dialling a URL's host. It returns a connected non-blocking
  /// socket, which the connection then owns, or throws `Error`.
  std::function<int()> open_socket{};
};

struct Exchange {
  std::string name{};
  std::string type = "direct";
  bool durable = true;
  Table arguments{};
};

/// `count` deliveries in each `per`.
struct Rate {
  std::int64_t count = 1;
  std::chrono::milliseconds per{1'000};
};

/// Order and fairness by a key in each message.
struct GroupOptions {
  /// Whether a parked message keeps its place among those of its key.
  enum class OnPark : std::uint8_t { hold, proceed };

  /// Where the key is: `routing_key`, `correlation_id`, `app_id`, `type` or `header:NAME`.
  std::string by{};
  /// How many messages of one key may be unacknowledged or waiting for a retry. The default, 1, is
  /// strict order, and 0 is no limit.
  std::optional<std::int64_t> concurrency{};
  /// The default is `hold` at concurrency 1, and otherwise `proceed`.
  std::optional<OnPark> on_park{};
  /// For each key.
  std::optional<Rate> rate{};
};

/// Limits on a queue's deliveries, over all its consumers.
struct PaceOptions {
  std::optional<Rate> rate{};
  /// The default is what the rate allows in 10 ms, and at least 1.
  std::optional<std::int64_t> burst{};
  /// The most deliveries that may be unacknowledged.
  std::optional<std::int64_t> max_in_flight{};
  /// After this many failures in a row, the queue sends only one message in each `breaker_wait`,
  /// until one succeeds.
  std::optional<std::int64_t> breaker_failures{};
  /// The default is 10 s.
  std::optional<std::chrono::milliseconds> breaker_wait{};
};

struct Queue {
  std::string name{};
  /// The waits between attempts at a failing message; after the last it is parked. Waybill keeps
  /// them as `x-retry-schedule`. On RabbitMQ this connection's consumers apply them.
  std::vector<std::chrono::milliseconds> retry_waits{};
  /// Whether a RabbitMQ cluster replicates the queue.
  bool quorum = false;
  /// False makes a queue that belongs to this connection and ends with it.
  bool durable = true;
  /// Whether a queue that already exists is accepted whatever its settings.
  bool keep_existing = false;
  Table arguments{};
  /// These need Waybill 0.2. On any other broker, setting one makes `declare` throw code 540.
  GroupOptions groups{};
  PaceOptions pace{};
};

struct Binding {
  std::string exchange{};
  std::string queue{};
  std::string routing_key{};
  Table arguments{};
};

struct QueueStatus {
  std::uint32_t messages = 0;
  std::uint32_t consumers = 0;
};

/// A connection to Waybill or RabbitMQ that mends itself.
///
/// It owns one thread, "the connection's thread", which does all the I/O. After a loss it tries
/// each address in turn, with backoff and without end, declares its topology again, and then
/// resumes its publishers and consumers. Every call is safe on any thread, but one that blocks
/// throws `std::logic_error` on the connection's thread.
class Connection {
 public:
  /// `urls` is one `amqp[s]://user:password@host:port/vhost`, or several joined by commas. A URL's
  /// query may set `heartbeat`, `connection_timeout`, `cacertfile`, `certfile` and `keyfile`.
  ///
  /// Blocks until one address has accepted the login. Throws `Error` once each has failed, and
  /// `std::invalid_argument` for a malformed URL or an unreadable TLS file.
  explicit Connection(std::string_view urls, ConnectionOptions options = {});

  /// The connection closes once its publishers and consumers are gone too. The last of them to go
  /// blocks until the broker agrees, for at most `connect_timeout`.
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Each blocks until the broker has answered, and is repeated after every reconnect. Throws
  /// `Error` if the broker refuses, or cannot be reached for 30 s; that is not repeated.
  void declare(const Exchange& exchange);
  QueueStatus declare(const Queue& queue);
  void declare(const Binding& binding);

  /// Whether a broker is connected at this moment. Never blocks.
  [[nodiscard]] bool connected() const;

  /// Whether the latest broker offered `waybill_extensions`. Never blocks.
  [[nodiscard]] bool has_extensions() const;

 private:
  friend class Consumer;
  friend class Publisher;

  std::shared_ptr<client::Session> session_;
};

}  // namespace waybill
