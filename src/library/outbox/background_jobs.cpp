#include "library/outbox/background_jobs.h"

#include <utility>

#include "library/outbox/outcomes.h"

namespace waybill::outbox {
namespace {

/// Confirms are gathered, to spare the database a commit for each.
constexpr std::chrono::milliseconds kRecordEvery{20};
constexpr std::chrono::milliseconds kKeepAliveAfter{400};

template <typename T>
std::optional<T> take_if_done(std::future<T>& job) {
  if (job.valid() && job.wait_for(std::chrono::seconds{0}) == std::future_status::ready) {
    return job.get();
  }
  return std::nullopt;
}

}  // namespace

BackgroundJobs::BackgroundJobs(const sql::Source& database, const RelayOptions& options)
    : options_(options),
      session_(std::make_shared<SharedSession>(open_relay_session(database))),
      maintenance_(session_->use(
          [&](sql::Connection& session) { return Maintenance(session, options.keep_sent); })) {}

template <typename Job>
auto BackgroundJobs::start(Job job) {
  last_job_ = Clock::now();
  return std::async(std::launch::async, [this, job = std::move(job)]() mutable {
    return session_->use(std::move(job));
  });
}

std::optional<RowPublisher::Report> BackgroundJobs::record(RowPublisher& publisher) {
  std::optional<RowPublisher::Report> written;
  if (auto recorded = take_if_done(recording_)) {
    publisher.acknowledge(recorded->report);
    rows_are_locked_ = recorded->partial;
    written = std::move(recorded->report);
  }
  const auto now = Clock::now();
  const RowPublisher::Load load = publisher.load();
  const bool urgent = load.unsent > 0 || load.freed_keys > 0 || load.sent >= kBatchRows;
  const bool due = load.sent + load.unsent > 0 && now >= next_record_;
  if (!recording_.valid() && (due || (urgent && !rows_are_locked_))) {
    next_record_ = now + kRecordEvery;
    recording_ = start([this, report = publisher.report()](sql::Connection& session) mutable {
      Outcomes outcomes(session);
      outcomes.mark_sent(report.sent);
      outcomes.mark_failed(report.failures, options_.retry_after);
      report.leave_out(outcomes.skipped());
      return Recorded{std::move(report), !outcomes.skipped().empty()};
    });
  }
  return written;
}

std::vector<std::string> BackgroundJobs::maintain(Floor& floor) {
  Maintenance::Findings found = take_if_done(maintaining_).value_or(Maintenance::Findings{});
  if (found.floor) {
    floor.end_survey(*found.floor);
  }
  if (!maintaining_.valid() && Clock::now() >= maintenance_.next_due()) {
    floor.begin_survey();
    maintaining_ = start([this](sql::Connection&) { return maintenance_.work(); });
  }
  return std::move(found.freed_keys);
}

void BackgroundJobs::keep_alive() {
  take_if_done(ping_);
  if (!ping_.valid() && Clock::now() >= last_job_ + kKeepAliveAfter) {
    ping_ = start([](sql::Connection& session) { return session.execute("SELECT 1"); });
  }
}

}  // namespace waybill::outbox
