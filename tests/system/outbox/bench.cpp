// Prints one figure for bench/scenarios/outbox.py: outbox_bench MEASURE DB BROKER COUNT
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <map>
#include <thread>

#include "library/checker/checker.h"
#include "library/checker/ledger.h"
#include "waybill/delivery_check.h"
#include "waybill/inbox.h"
#include "waybill/outbox.h"
#include "waybill/publisher.h"
#include "waybill/relay.h"

namespace {

using namespace std::chrono_literals;
using namespace waybill;
using Clock = std::chrono::steady_clock;

template <typename Condition>
void await(Condition condition) {
  for (const auto deadline = Clock::now() + 10min; !condition(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() > deadline) {
      throw std::runtime_error("the work did not finish");
    }
  }
}

double cpu_seconds(const std::vector<pid_t>& processes) {
  double total = 0;
  for (const pid_t process : processes) {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0) {
      throw std::runtime_error("the database does not run on this machine");
    }
    total += static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  }
  return total;
}

class Bench {
 public:
  Bench(std::string database_url, std::string broker, std::int64_t count)
      : source_([url = std::move(database_url)] { return sql::open(url); }),
        broker_(std::move(broker)),
        count_(count) {
    outbox::init(*database_);
    connection_.declare(Queue{.name = queue_, .quorum = true});
  }

  double latency() { return latency_with_gap(1ms); }

  /// With ordering keys, and 200,000 dead index entries that a snapshot keeps, as a backup's does.
  double latency_snapshot() {
    const auto backup = source_();
    backup->execute("BEGIN");
    if (backup->dialect() == sql::Dialect::postgresql) {
      backup->execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    }
    backup->execute("SELECT MAX(id) FROM waybill_outbox");
    const std::int64_t last = fill("pending", "NULL", "x", 200'000);
    database_->execute("UPDATE waybill_outbox SET status = 'sent' WHERE id > ?", {last});
    return latency_with_gap(1ms, true);
  }

  /// Each row finds the relay polling at its idle pace.
  double latency_quiet() { return latency_with_gap(1'103ms); }

  /// The percentage of one core that the database spends on a relay with no rows, over COUNT
  /// seconds. SQLite's work is the relay's own.
  double idle() {
    const std::jthread relaying = start_relay();
    await([&] { return relay_.status().active; });
    const std::vector<pid_t> processes = database_processes();
    const double before = cpu_seconds(processes);
    std::this_thread::sleep_for(count_ * 1s);
    return 100 * (cpu_seconds(processes) - before) / static_cast<double>(count_);
  }

  /// Milliseconds until a row is sent that lies beyond a new backlog behind a failed row. The
  /// backlog stays in the table, set aside.
  double hold() {
    const std::string key = unique_id();
    database_->execute(
        "INSERT INTO waybill_outbox (routing_key, body, ordering_key, status)"
        " VALUES ('', '', ?, 'failed')",
        {key});
    fill("pending", "'" + key + "'", body_);
    outbox::add(*database_, {.routing_key = queue_});
    const auto start = Clock::now();
    const std::jthread relaying = start_relay();
    await([&] { return relay_.status().rows_sent == 1; });
    const std::chrono::duration<double, std::milli> took = Clock::now() - start;
    await([&] {
      std::this_thread::sleep_for(100ms);
      const char* unread =
          "SELECT 1 FROM waybill_outbox WHERE status = 'pending' AND next_try_at IS NULL LIMIT 1";
      return database_->execute(unread).rows.empty();
    });
    return took.count();
  }

  /// Milliseconds at p99, from just before COMMIT to the handler, with a transaction every `gap`.
  double latency_with_gap(std::chrono::milliseconds gap, bool keyed = false) {
    std::vector<std::atomic<Clock::time_point>> committed(count_);
    std::vector<Clock::duration> took(count_);
    std::atomic<std::int64_t> received = 0;
    const Consumer consumer(connection_, queue_, [&](const Delivery& delivery) {
      const std::size_t index = std::stoul(delivery.message_id);
      took[index] = Clock::now() - committed[index].load();
      ++received;
      return Verdict::done;
    });
    const std::jthread relaying = start_relay();
    await([&] { return relay_.status().active; });
    const auto start = Clock::now() + 100ms;  // Time for the senders to connect.
    std::atomic<std::int64_t> next = 0;
    const auto send = [&] {
      const auto database = source_();
      for (std::int64_t index = next++; index < count_; index = next++) {
        std::this_thread::sleep_until(start + index * gap);
        sql::Transaction transaction(*database);
        outbox::add(*database,
                    {.routing_key = queue_, .body = body_, .message_id = std::to_string(index)},
                    {.ordering_key = keyed ? std::to_string(index % 100) : ""});
        committed[index] = Clock::now();
        transaction.commit();
      }
    };
    // Several, so that one slow commit does not lower the rate.
    std::vector<std::jthread> senders(database_->dialect() == sql::Dialect::sqlite ? 1 : 4);
    std::ranges::generate(senders, [&] { return std::jthread(send); });
    senders.clear();
    if (const double rate = rate_since(start); rate < 0.95 * (1000.0 / gap.count())) {
      std::fprintf(stderr, "the database committed only %.0f transactions a second\n", rate);
    }
    await([&] { return received == count_; });
    std::ranges::sort(took);
    return std::chrono::duration<double, std::milli>(took[count_ * 99 / 100]).count();
  }

  double drain() { return drain_with_key("NULL"); }
  double drain_keyed() { return drain_with_key("a.n"); }

  /// The relay that people write by hand.
  double loop() {
    Publisher publisher(connection_);
    return read_batches(100, [&](const std::vector<sql::Row>& rows) {
      for (const sql::Row& row : rows) {
        if (!publisher.publish({.routing_key = queue_, .body = std::string(row.text(1))})
                 .confirmed()) {
          throw std::runtime_error("a message was not confirmed");
        }
        mark_sent(row, row);
      }
    });
  }

  /// No broker, a cursor, and one UPDATE of an id range per batch.
  double alone() {
    return read_batches(5'000, [&](const auto& rows) { mark_sent(rows.front(), rows.back()); });
  }

  /// Adds sent rows with short bodies.
  double history() {
    const auto start = Clock::now();
    fill("sent", "NULL", "x");
    return rate_since(start);
  }

  /// New messages a second through the SQL inbox, with an empty handler on one thread.
  double guard() {
    const Handler handler =
        inbox::once("bench", source_, [](auto&, auto&) { return Verdict::done; });
    const auto start = Clock::now();
    for (std::int64_t index = 0; index < count_; ++index) {
      handler({{.message_id = unique_id()}});
    }
    return rate_since(start);
  }

  /// Receipts a second that the checker records, from a backlog.
  double receipts() {
    checks::create_ledger(*database_);
    const auto recorded = [this] {
      return database_->execute("SELECT COUNT(*) FROM waybill_checks").rows[0].integer(0);
    };
    const std::int64_t goal = recorded() + count_;
    connection_.declare(checks::lasting_queue(connection_, checks::receipts_queue));
    Publisher publisher(connection_);
    for (std::int64_t index = 0; index < count_; ++index) {
      publisher.publish({.routing_key = checks::receipts_queue,
                         .message_id = unique_id(),
                         .headers = {{checks::outcome_header, "done"}}},
                        [](const Outcome&) {});
    }
    publisher.flush();
    const auto start = Clock::now();
    const std::jthread checking(
        [this](const std::stop_token& stop) { checks::run_checker(source_, broker_, 3, stop); });
    await([&] {
      std::this_thread::sleep_for(20ms);
      return recorded() == goal;
    });
    return rate_since(start);
  }

 private:
  std::vector<pid_t> database_processes() {
    std::vector<pid_t> processes;
    if (database_->dialect() == sql::Dialect::postgresql) {
      const char* query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'waybill'";
      for (const sql::Row& row : database_->execute(query).rows) {
        processes.push_back(static_cast<pid_t>(row.integer(0)));
      }
    } else if (database_->dialect() == sql::Dialect::mysql) {
      const std::string file(database_->execute("SELECT @@pid_file").rows.at(0).text(0));
      std::ifstream(file) >> processes.emplace_back();
    } else {
      processes.push_back(getpid());
    }
    return processes;
  }

  double drain_with_key(const std::string& key) {
    fill("pending", key, body_);
    const auto start = Clock::now();
    const std::jthread relaying = start_relay();
    await([&] { return static_cast<std::int64_t>(relay_.status().rows_sent) == count_; });
    const double rate = rate_since(start);
    if (connection_.declare(Queue{.name = queue_, .quorum = true}).messages != count_) {
      throw std::runtime_error("the queue does not hold one message for each row");
    }
    return rate;
  }

  template <typename Handle>
  double read_batches(std::int64_t size, Handle handle) {
    std::int64_t last = fill("pending", "NULL", body_);
    const auto start = Clock::now();
    for (std::int64_t done = 0; done < count_; done += size) {
      const sql::Result batch = database_->execute(
          "SELECT id, body, exchange, routing_key, message_id, content_type, headers, properties"
          " FROM waybill_outbox WHERE id > ? ORDER BY id LIMIT ?",
          {last, size});
      handle(batch.rows);
      last = batch.rows.back().integer(0);
    }
    return rate_since(start);
  }

  void mark_sent(const sql::Row& first, const sql::Row& last) {
    database_->execute("UPDATE waybill_outbox SET status = 'sent' WHERE id BETWEEN ? AND ?",
                       {first.integer(0), last.integer(0)});
  }

  /// Returns the highest id from before. `a.n` is a number below 1,000.
  std::int64_t fill(const std::string& status, const std::string& key, std::string_view body,
                    std::optional<std::int64_t> rows = {}) {
    const auto last = database_->execute("SELECT MAX(id) FROM waybill_outbox").rows[0].integer(0);
    for (std::int64_t left = rows.value_or(count_); left > 0; left -= 100'000) {
      database_->execute(
          "INSERT INTO waybill_outbox (routing_key, body, ordering_key, status)"
          " WITH RECURSIVE t (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t WHERE n < 999)"
          " SELECT ?, ?, " +
              key + ", '" + status +
              "' FROM t AS b CROSS JOIN t AS a"
              " WHERE b.n < 100 ORDER BY b.n, a.n LIMIT ?",
          {queue_, sql::Bytes{body}, left});
    }
    return last;
  }

  std::jthread start_relay() {
    return std::jthread([this](const std::stop_token& stop) { relay_.run(stop); });
  }

  [[nodiscard]] double rate_since(Clock::time_point start) const {
    return static_cast<double>(count_) /
           std::chrono::duration<double>(Clock::now() - start).count();
  }

  sql::Source source_;
  std::string broker_;
  std::int64_t count_;
  std::unique_ptr<sql::Connection> database_ = source_();
  std::string queue_ = unique_id();
  std::string body_ = std::string(256, 'x');
  Connection connection_{broker_};
  outbox::Relay relay_{source_, broker_, {.broker = {.log = [](std::string_view) {}}}};
};

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, double (Bench::*)()> measures{
      {"latency", &Bench::latency},
      {"latency-quiet", &Bench::latency_quiet},
      {"idle", &Bench::idle},
      {"hold", &Bench::hold},
      {"drain", &Bench::drain},
      {"drain-keyed", &Bench::drain_keyed},
      {"loop", &Bench::loop},
      {"alone", &Bench::alone},
      {"history", &Bench::history},
      {"inbox", &Bench::guard},
      {"latency-snapshot", &Bench::latency_snapshot},
      {"receipts", &Bench::receipts}};
  const std::vector<std::string> words(argv + 1, argv + argc);
  Bench bench(words.at(1), words.at(2), std::stoll(words.at(3)));
  std::printf("%f\n", (bench.*measures.at(words.at(0)))());
}
