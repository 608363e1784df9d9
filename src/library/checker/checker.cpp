#include "library/checker/checker.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/log.h"
#include "base/units.h"
#include "library/checker/ledger.h"
#include "library/sql/pool.h"
#include "waybill/delivery_check.h"
#include "wire/amqp091/names.h"

namespace waybill::checks {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kLookEvery{1};
constexpr std::chrono::days kIntervalMax{3'652};
/// Each message waits for a commit or a confirm, which several at once can share.
constexpr int kWorkerCount = 8;

/// Returns false once stopped.
bool pause_for(milliseconds wait, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, wait, [] { return false; });
  return !stop.stop_requested();
}

/// At the start, whatever waiting cannot mend is a mistake to report.
bool delays_start(const sql::Error& error) { return error.may_pass(); }

/// Later on, a refused login or a missing table is no more a message's fault than an outage is.
bool delays_message(const sql::Error& error) { return error.kind() != sql::Error::Kind::statement; }

/// Runs `action`, and says why if the database or the broker was down. Other errors pass.
std::optional<std::string> outage_during(bool (*is_outage)(const sql::Error&),
                                         const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const sql::Error& error) {
    return is_outage(error) ? error.what() : throw;
  } catch (const Error& error) {
    return error.code() == 0 ? error.what() : throw;
  }
}

/// Milliseconds as a number, or text such as "30s".
std::optional<milliseconds> interval_of(const Delivery& check) {
  std::optional<std::chrono::duration<double, std::milli>> interval;
  if (const auto* whole = check.headers.get<std::int64_t>(check_every_header)) {
    interval = milliseconds(*whole);
  } else if (const auto* real = check.headers.get<double>(check_every_header)) {
    interval.emplace(*real);
  } else if (const auto* text = check.headers.get<std::string>(check_every_header)) {
    interval = parse_duration(*text).value_or(milliseconds{-1});
  }
  if (interval && interval->count() >= 0 && *interval <= kIntervalMax) {
    return std::chrono::ceil<milliseconds>(*interval);
  }
  return std::nullopt;
}

void ask_again(Publisher& publisher, const Check& check, std::int64_t attempt) {
  Message message{
      .routing_key = check.reply_to,
      .message_id = check.message_id,
      .headers = {{attempt_header, attempt}, {std::string(amqp::header::kDedupeKey), unique_id()}}};
  const Outcome request = publisher.publish(message);
  if (request.status == Outcome::Status::unknown) {
    throw Error(request.reason);
  }
  if (!request.confirmed()) {
    log::warn("cannot ask for '{}' again: {}", check.message_id, request.reason);
  }
  message.routing_key = checks_queue;
  message.reply_to = check.reply_to;
  message.headers.set(check_every_header, std::int64_t{check.every.count()});
  if (const Outcome next = publisher.publish_after(check.every, message); !next.confirmed()) {
    throw Error("cannot schedule the next check: " + next.reason, next.code);
  }
}

/// Adds one to a count while it lives.
class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::atomic<int>& count_;
};

class Checker {
 public:
  Checker(const sql::Source& database, Connection& broker, int max_resends)
      : databases_(database), broker_(broker), publisher_(broker), max_resends_(max_resends) {}

  void run(sql::Dialect dialect, const std::stop_token& stop) {
    broker_.declare(lasting_queue(broker_, checks_queue));
    const std::uint32_t backlog = receipts_waiting();
    // SQLite has one writer at a time, and the others sleep while they wait for it.
    const int writers = dialect == sql::Dialect::sqlite ? 1 : kWorkerCount;
    const Consumer receipts(broker_, receipts_queue, handler_of(&Checker::on_receipt),
                            {.workers = writers});
    catch_up(backlog, stop);
    const Consumer checks(broker_, checks_queue, handler_of(&Checker::on_check),
                          {.workers = kWorkerCount});
    log::info("checking deliveries");
    do {
      try {
        with_database(
            [&](sql::Connection& database) { restart_retrying(database, publisher_, stop); });
      } catch (const std::runtime_error& error) {
        log::warn("cannot retry failed messages for now: {}", error.what());
      }
    } while (pause_for(kLookEvery, stop));
  }

 private:
  using Step = void (Checker::*)(const Delivery&, sql::Connection&);

  std::uint32_t receipts_waiting() {
    return broker_.declare(lasting_queue(broker_, receipts_queue)).messages;
  }

  /// Receipts that came while no checker ran go first, or their checks would ask in vain.
  void catch_up(std::uint64_t backlog, const std::stop_token& stop) {
    for (std::uint64_t handled = 0; handled < backlog && pause_for(milliseconds{200}, stop);) {
      const bool idle = std::exchange(handled, receipts_handled_) == receipts_handled_ &&
                        handlers_running_ == 0 && !waiting_;
      if (idle && receipts_waiting() == 0) {
        return;  // Another checker took the rest.
      }
    }
  }

  /// Returns false during an outage of the database or the broker.
  bool with_database(const std::function<void(sql::Connection&)>& action) {
    const auto outage = outage_during(delays_message, [&] {
      databases_.use([&](sql::Connection& database) {
        action(database);
        return true;
      });
    });
    if (waiting_.exchange(outage.has_value()) != outage.has_value()) {
      log::warn("{}", outage ? "checks and receipts are waiting: " + *outage : "checking again");
    }
    return !outage;
  }

  Handler handler_of(Step step) {
    return [this, step](const Delivery& delivery) {
      if (delivery.message_id.empty()) {
        log::warn("dropped a message of '{}' that has no message_id", delivery.routing_key);
        return Verdict::reject;
      }
      const auto action = [&](sql::Connection& database) { (this->*step)(delivery, database); };
      const Counted running(handlers_running_);
      return with_database(action) ? Verdict::done : Verdict::postpone;
    };
  }

  void on_receipt(const Delivery& receipt, sql::Connection& database) {
    const auto* outcome = receipt.headers.get<std::string>(outcome_header);
    if (outcome != nullptr && (*outcome == "done" || *outcome == "failed")) {
      record_receipt(database, receipt.message_id, *outcome == "done");
    } else {
      log::warn("ignored a receipt for '{}': {} must be done or failed", receipt.message_id,
                outcome_header);
    }
    ++receipts_handled_;
  }

  void on_check(const Delivery& delivery, sql::Connection& database) {
    if (is_done(database, delivery.message_id)) {
      return;
    }
    const auto every = interval_of(delivery);
    const auto* attempt = delivery.headers.get<std::int64_t>(attempt_header);
    const std::int64_t resends = attempt != nullptr ? std::max<std::int64_t>(*attempt, 0) : 0;
    const Check check{delivery.message_id, delivery.reply_to,
                      every.value_or(std::chrono::minutes{1})};
    if (every && !check.reply_to.empty() && resends < max_resends_) {
      ask_again(publisher_, check, resends + 1);
      return;
    }
    const std::string reason = !every ? fmt::format("its check has no valid {}", check_every_header)
                               : check.reply_to.empty()
                                   ? "its check has no reply_to"
                                   : fmt::format("not done after {} resends", resends);
    give_up(database, check, reason);
    log::warn("message '{}' has failed: {}", check.message_id, reason);
  }

  sql::Pool<sql::Connection> databases_;
  Connection& broker_;
  Publisher publisher_;
  const int max_resends_;
  std::atomic<bool> waiting_ = false;
  std::atomic<int> handlers_running_ = 0;
  std::atomic<std::uint64_t> receipts_handled_ = 0;
};

}  // namespace

void run_checker(const sql::Source& database, std::string_view broker_urls, int max_resends,
                 const std::stop_token& stop) {
  const auto run = [&] {
    auto first = database();
    create_ledger(*first);
    const sql::Dialect dialect = std::exchange(first, nullptr)->dialect();
    Connection broker(broker_urls, {.name = "waybill checker",
                                    .log = [](std::string_view line) { log::warn("{}", line); }});
    Checker(database, broker, max_resends).run(dialect, stop);
  };
  std::string told;
  while (const auto outage = outage_during(delays_start, run)) {
    if (std::exchange(told, *outage) != *outage) {
      log::warn("waiting to start: {}", *outage);
    }
    if (!pause_for(kLookEvery, stop)) {
      return;
    }
  }
}

void restart_retrying(sql::Connection& database, Publisher& publisher,
                      const std::stop_token& stop) {
  for (auto batch = next_retrying(database); !batch.empty() && !stop.stop_requested();
       batch = next_retrying(database)) {
    for (const Check& check : batch) {
      ask_again(publisher, check, 1);
      note_restarted(database, check.message_id);
    }
  }
}

}  // namespace waybill::checks
