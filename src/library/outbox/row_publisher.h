#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "library/outbox/row.h"
#include "library/outbox/window.h"
#include "waybill/publisher.h"

namespace waybill::outbox {

/// The broker's side of a relay: publishes rows, and keeps each outcome until it is recorded.
///
/// One thread makes every call. A confirm launches its key's next row on the connection's thread,
/// so that keys advance while the database is being waited for. A row that was not sent keeps its
/// key until `acknowledge`, so that a read already under way cannot slip a later row past it.
class RowPublisher {
 public:
  /// What the database has yet to be told.
  struct Report {
    std::vector<RowName> sent;
    /// The keys that those rows held back, by row id.
    std::map<std::int64_t, std::string> freed_keys;
    std::vector<Failure> failures;
    /// Rows that met an outage. They are simply read again.
    std::vector<std::int64_t> unanswered;

    void leave_out(const std::set<std::int64_t>& ids);
  };

  struct Load {
    /// Read, and neither confirmed nor acknowledged.
    std::size_t rows = 0;
    std::size_t bytes = 0;
    /// In the next report.
    std::size_t sent = 0;
    std::size_t unsent = 0;
    std::size_t freed_keys = 0;

    [[nodiscard]] bool idle() const { return rows == 0 && sent == 0; }
  };

  /// Connects, and throws as `Connection` does.
  RowPublisher(std::string_view broker_urls, const ConnectionOptions& options, int max_tries);

  void send(std::vector<PendingRow> rows);

  /// Forgets the rows that wait for their key's turn.
  void drop_waiting();

  [[nodiscard]] Report report() const;

  /// The latest report has been recorded. Rows that were left out of it stay for the next.
  void acknowledge(const Report& report);

  /// The rows that a read must leave out, sorted.
  [[nodiscard]] std::vector<std::int64_t> ids() const;

  [[nodiscard]] Line line(const std::string& key) const;
  [[nodiscard]] Load load() const;
  [[nodiscard]] bool connected() const { return connection_.connected(); }

 private:
  /// Unlocks before it publishes.
  void launch(std::unique_lock<std::mutex> lock);
  void settle(std::int64_t id, bool is_cancel, const Outcome& outcome);
  void fail(const PendingRow& row, std::string_view reason);

  int max_tries_;
  mutable std::mutex mutex_;
  Window window_;
  Report report_;
  Connection connection_;
  /// Last, because its destructor still calls back.
  Publisher publisher_;
};

}  // namespace waybill::outbox
