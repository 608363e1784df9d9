// An application for the tests to start and kill.
//
//     outbox_rig send DB KEYS                    commits orders up to the table `quota`
//     outbox_rig consume BROKER QUEUE DB REDIS   an empty DB or REDIS is not used
#include <unistd.h>

#include <cstdio>
#include <random>
#include <thread>

#include "waybill/inbox.h"
#include "waybill/outbox.h"

namespace {

using namespace std::chrono_literals;
using namespace waybill;

/// Locking the account makes its orders commit in the order of their numbers.
void place_order(sql::Connection& database, std::int64_t account, bool commit) {
  sql::Transaction transaction(database);
  database.execute("UPDATE accounts SET orders = orders + 1 WHERE id = ?", {account});
  const sql::Result number =
      database.execute("SELECT orders FROM accounts WHERE id = ?", {account});
  const std::string id = unique_id();
  database.execute("INSERT INTO orders (id) VALUES (?)", {id});
  const std::string key = std::to_string(account);
  outbox::add(database,
              {.exchange = "orders",
               .body = key + " " + std::string(number.rows.at(0).text(0)),
               .message_id = id},
              {.ordering_key = key});
  if (commit) {
    transaction.commit();
  }
}

void send(const std::string& url, std::int64_t keys) {
  std::minstd_rand random(std::random_device{}());
  for (;;) {
    try {
      const auto database = sql::open(url);
      for (;;) {
        if (database
                ->execute("SELECT 1 FROM quota WHERE orders > (SELECT SUM(orders) FROM accounts)")
                .rows.empty()) {
          std::this_thread::sleep_for(5ms);
        } else {
          place_order(*database, static_cast<std::int64_t>(random() % keys), random() % 10 != 0);
        }
      }
    } catch (const sql::Error& error) {
      std::fprintf(stderr, "%s\n", error.what());
      std::this_thread::sleep_for(100ms);
    }
  }
}

/// The message "troubled" is retried once, parked, and handled only after a replay.
void fail_if_troubled(const Delivery& delivery) {
  if (delivery.message_id != "troubled") {
    return;
  }
  if (delivery.last_error.empty()) {
    throw RetryAfter(1ms, "busy");
  }
  if (delivery.attempt > 1) {
    throw ParkNow("still " + delivery.last_error);
  }
}

Handler guarded_handler(const std::string& database_url, const std::string& redis_url) {
  const auto redis = redis_url.empty() ? nullptr : inbox::open_redis(redis_url);
  if (database_url.empty()) {
    return inbox::once("rig", redis, [](const Delivery& delivery) {
      fail_if_troubled(delivery);
      std::printf("handled %s\n", delivery.message_id.c_str());
      std::fflush(stdout);
      return Verdict::done;
    });
  }
  const auto record = [](const Delivery& delivery, sql::Connection& database) {
    database.execute("INSERT INTO effects (id) VALUES (?)", {delivery.message_id});
    fail_if_troubled(delivery);
    return Verdict::done;
  };
  // The keys in the committed dumps must not expire.
  return inbox::once("rig", [=] { return sql::open(database_url); }, record,
                     {.keep = std::chrono::days{36'500}, .cache = redis});
}

void consume(const std::string& broker, const std::string& queue, const Handler& handler) {
  for (;;) {
    try {
      Connection connection(broker);
      const Consumer consumer(connection, queue, handler, {.workers = 3, .postpone_wait = 100ms});
      std::printf("consuming\n");
      std::fflush(stdout);
      pause();
    } catch (const Error& error) {
      std::fprintf(stderr, "%s\n", error.what());
      std::this_thread::sleep_for(100ms);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "send") {
    send(words.at(1), std::stoll(words.at(2)));
  } else {
    consume(words.at(1), words.at(2), guarded_handler(words.at(3), words.at(4)));
  }
}
