#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>

#include "library/outbox/courier.h"
#include "library/outbox/housekeeper.h"
#include "library/outbox/session.h"
#include "waybill/relay.h"

namespace waybill::outbox {

/// Runs what a shift does through its second session, on other threads, so that reads never wait.
///
/// For one thread. Each call throws the `sql::Error` of a job that has failed.
class BackOffice {
 public:
  /// `options` must outlive it.
  BackOffice(const sql::Source& database, const RelayOptions& options);

  /// Starts to write the courier's report if that is due. Returns what has now been written and
  /// acknowledged, if anything.
  std::optional<Courier::Report> record(Courier& courier);

  /// Starts the chores that are due, and moves `floor` by the last ones. Returns the keys that they
  /// found free.
  std::vector<std::string> keep_house(Floor& floor);

  /// Keeps the server from taking the session for idle.
  void keep_alive();

  [[nodiscard]] std::weak_ptr<SharedSession> session() const { return session_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Recorded {
    Courier::Report report;
    /// Whether locked rows were left out of it.
    bool partial = false;
  };

  template <typename Job>
  auto start(Job job);

  const RelayOptions& options_;
  std::shared_ptr<SharedSession> session_;
  Housekeeper housekeeper_;
  bool rows_are_locked_ = false;
  Clock::time_point next_record_;
  Clock::time_point last_job_;
  /// Last, because their destructors wait for the threads.
  std::future<Recorded> recording_;
  std::future<Housekeeper::Findings> housekeeping_;
  std::future<sql::Result> ping_;
};

}  // namespace waybill::outbox
