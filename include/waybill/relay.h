#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include "waybill/connection.h"
#include "waybill/outbox.h"
#include "waybill/sql.h"

namespace waybill::outbox {

struct RelayOptions {
  /// How many failures make a row `failed`.
  int max_tries = 3;
  std::chrono::milliseconds retry_after = std::chrono::minutes{1};
  /// How long a `sent` row stays in the table.
  std::chrono::milliseconds keep_sent = std::chrono::days{7};
  /// These defaults notice a silent broker in time for another relay to take over within 10 s.
  /// `log` also gets the relay's own lines.
  ConnectionOptions broker{.name = "waybill relay",
                           .heartbeat = std::chrono::seconds{3},
                           .reconnect_wait_max = std::chrono::seconds{1}};
  /// It reads about so much at a time, or else one row, and holds up to twice as much.
  std::size_t batch_bytes = std::size_t{32} << 20;
};

struct RelayStatus {
  /// Why the relay cannot work now; empty if it is healthy.
  std::string problem{};
  /// Whether this relay is the one that publishes. The others stand by.
  bool active = false;
  /// Counted since this relay started.
  std::uint64_t rows_sent = 0;
  std::uint64_t tries_failed = 0;
};

/// Publishes an outbox's committed rows: what `waybill relay` runs, for use inside an application.
/// Any number may run on one outbox, in any processes.
class Relay {
 public:
  /// `database` must open connections of the relay's own: it keeps two, and changes their settings.
  Relay(sql::Source database, std::string broker_urls, RelayOptions options = {});
  ~Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// Works on the calling thread until `stop`, then waits up to 5 s for the last confirms. Call it
  /// once. It waits out every outage, and throws only for a mistake that it meets on first
  /// contact: a wrong URL or login, a missing table, or a server setting that it cannot work with.
  void run(const std::stop_token& stop);

  /// Safe on any thread. Never blocks.
  [[nodiscard]] RelayStatus status() const;

  /// Measures the table through a third connection, or if the server allows none, through one of
  /// the relay's own. Safe on any thread. Blocks, and throws `sql::Error`.
  [[nodiscard]] Backlog backlog() const;

 private:
  class Loop;

  std::unique_ptr<Loop> loop_;
};

}  // namespace waybill::outbox
