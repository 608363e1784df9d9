#include "waybill/relay.h"

#include <fmt/core.h>

#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/log.h"
#include "library/outbox/poller.h"
#include "library/outbox/row_publisher.h"
#include "library/outbox/schema.h"

namespace waybill::outbox {

class Relay::Loop {
 public:
  Loop(sql::Source database, std::string broker_urls, RelayOptions options)
      : database_(std::move(database)),
        broker_urls_(std::move(broker_urls)),
        options_(std::move(options)) {
    if (!options_.broker.log) {
      options_.broker.log = [](std::string_view line) { log::info("{}", line); };
    }
  }

  void run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const bool database_up = with_database([this] {
        poller_->background_jobs().keep_alive();
        if (publisher_) {
          work();
        }
      });
      if (!publisher_) {
        connect_to_broker();
      }
      if (!database_up || !publisher_) {
        std::this_thread::sleep_for(kReconnectWait);
      }
    }
    if (publisher_ && poller_) {
      with_database([this] { wind_down(); });
    }
    poller_.reset();
    set_problem("the relay has stopped");
  }

  RelayStatus status() const {
    const std::lock_guard lock(status_mutex_);
    return status_;
  }

  /// A connection of its own comes first, because outcomes wait while it borrows theirs.
  Backlog backlog() const {
    std::shared_ptr<SharedSession> session;
    try {
      session = std::make_shared<SharedSession>(open_session(database_));
    } catch (const sql::Error&) {
      const std::lock_guard lock(status_mutex_);
      session = spare_session_.lock();
      if (!session) {
        throw;
      }
    }
    return session->use(measure_backlog);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kReconnectWait{250};

  /// Starts a poller if there is none, and ends it on any error. False after an error.
  template <typename Action>
  bool with_database(Action action) {
    try {
      if (!poller_) {
        start_poller();
      }
      action();
      return true;
    } catch (const sql::Error& error) {
      if (!database_proven_ && !error.may_pass()) {
        throw;
      }
      poller_.reset();
      set_active(false);
      complain(database_complaint_, fmt::format("waiting for the database: {}", error.what()));
      return false;
    }
  }

  void start_poller() {
    Poller& poller = poller_.emplace(database_, options_);
    if (!database_proven_ && has_notify_trigger(poller.database())) {
      options_.broker.log(
          "warning: the trigger waybill_outbox_notify makes the application's commits take turns; "
          "run `waybill outbox init` to drop it");
    }
    database_proven_ = true;
    const std::lock_guard lock(status_mutex_);
    spare_session_ = poller.background_jobs().session();
  }

  void connect_to_broker() {
    try {
      publisher_.emplace(broker_urls_, options_.broker, options_.max_tries);
    } catch (const Error& error) {
      constexpr int kAccessRefused = 403;
      constexpr int kNotAllowed = 530;
      if (error.code() == kAccessRefused || error.code() == kNotAllowed) {
        throw;
      }
      complain(broker_complaint_, fmt::format("waiting for the broker: {}", error.what()));
    }
  }

  void work() {
    record();
    const bool connected = publisher_->connected();
    const bool active = poller_->hold_lease(connected);
    set_active(active);
    if (active) {
      poller_->feed(*publisher_);
    }
    if (!std::exchange(database_complaint_, {}).empty()) {
      options_.broker.log("the database is back");
    }
    const RowPublisher::Load load = publisher_->load();
    set_problem(connected ? stall(load) : "the broker cannot be reached");
    poller_->wait(load);
  }

  void record() {
    const std::optional<RowPublisher::Report> written = poller_->record(*publisher_);
    if (!written) {
      return;
    }
    const RowPublisher::Report& report = *written;
    if (!report.sent.empty() || !report.failures.empty()) {
      last_progress_ = Clock::now();
    }
    for (const Failure& failure : report.failures) {
      if (failure.last) {
        options_.broker.log(fmt::format("row {} has failed: {}", failure.name.id, failure.reason));
      }
    }
    const std::lock_guard lock(status_mutex_);
    status_.rows_sent += report.sent.size();
    status_.tries_failed += report.failures.size();
  }

  /// A broker that is short of disk or memory stays connected, but confirms nothing.
  std::string_view stall(const RowPublisher::Load& load) {
    const auto now = Clock::now();
    if (load.idle()) {
      last_progress_ = now;
    }
    return now > last_progress_ + std::chrono::seconds{10} ? "no row has been settled for 10 s"
                                                           : "";
  }

  /// Records the last confirms, so that the next relay repeats nothing.
  void wind_down() {
    publisher_->drop_waiting();
    const auto deadline = Clock::now() + std::chrono::seconds{5};
    while (!publisher_->load().idle() && Clock::now() < deadline) {
      poller_->hold_lease(publisher_->connected());
      record();
      std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
    poller_->hold_lease(false);
  }

  void set_active(bool active) {
    if (!active && publisher_) {
      publisher_->drop_waiting();
    }
    std::unique_lock lock(status_mutex_);
    if (std::exchange(status_.active, active) != active) {
      lock.unlock();
      options_.broker.log(active ? "this relay is publishing" : "this relay is standing by");
    }
  }

  void set_problem(std::string_view problem) {
    const std::lock_guard lock(status_mutex_);
    status_.problem = problem;
  }

  /// An outage is logged once, not at every attempt.
  void complain(std::string& latest, const std::string& complaint) {
    set_problem(complaint);
    if (std::exchange(latest, complaint) != complaint) {
      options_.broker.log(complaint);
    }
  }

  sql::Source database_;
  std::string broker_urls_;
  RelayOptions options_;

  std::optional<Poller> poller_;
  std::optional<RowPublisher> publisher_;
  bool database_proven_ = false;
  std::string database_complaint_;
  std::string broker_complaint_;
  Clock::time_point last_progress_ = Clock::now();

  mutable std::mutex status_mutex_;
  RelayStatus status_{.problem = "the relay is starting"};
  std::weak_ptr<SharedSession> spare_session_;
};

Relay::Relay(sql::Source database, std::string broker_urls, RelayOptions options)
    : loop_(std::make_unique<Loop>(std::move(database), std::move(broker_urls),
                                   std::move(options))) {}

Relay::~Relay() = default;

void Relay::run(const std::stop_token& stop) { loop_->run(stop); }

RelayStatus Relay::status() const { return loop_->status(); }

Backlog Relay::backlog() const { return loop_->backlog(); }

}  // namespace waybill::outbox
