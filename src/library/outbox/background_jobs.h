#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>

#include "library/outbox/maintenance.h"
#include "library/outbox/row_publisher.h"
#include "library/outbox/session.h"
#include "waybill/relay.h"

namespace waybill::outbox {

/// Runs what a poller does through its second session, on other threads, so that reads never wait.
///
/// For one thread. Each call throws the `sql::Error` of a job that has failed.
class BackgroundJobs {
 public:
  /// `options` must outlive it.
  BackgroundJobs(const sql::Source& database, const RelayOptions& options);

  /// Starts to write the publisher's report if that is due. Returns what has now been written and
  /// acknowledged, if anything.
  std::optional<RowPublisher::Report> record(RowPublisher& publisher);

  /// Starts the tasks that are due, and moves `floor` by the last ones. Returns the keys that they
  /// found free.
  std::vector<std::string> maintain(Floor& floor);

  /// Keeps the server from taking the session for idle.
  void keep_alive();

  [[nodiscard]] std::weak_ptr<SharedSession> session() const { return session_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Recorded {
    RowPublisher::Report report;
    /// Whether locked rows were left out of it.
    bool partial = false;
  };

  template <typename Job>
  auto start(Job job);

  const RelayOptions& options_;
  std::shared_ptr<SharedSession> session_;
  Maintenance maintenance_;
  bool rows_are_locked_ = false;
  Clock::time_point next_record_;
  Clock::time_point last_job_;
  /// Last, because their destructors wait for the threads.
  std::future<Recorded> recording_;
  std::future<Maintenance::Findings> maintaining_;
  std::future<sql::Result> ping_;
};

}  // namespace waybill::outbox
