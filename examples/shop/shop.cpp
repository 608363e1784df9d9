// An unpaid order is cancelled after 30 minutes, and campaigns start at their own times.

#include <waybill/inbox.h>
#include <waybill/outbox.h>
#include <waybill/publisher.h>

#include <atomic>

#include "../example.h"

namespace {

using namespace waybill;
using example::minutes;
using example::say;
using Clock = std::chrono::system_clock;

/// The order and its timer are committed together, or not at all.
std::string place_order(sql::Connection& database, const std::string& item) {
  std::string order = unique_id();
  sql::Transaction transaction(database);
  const std::int64_t timer =
      outbox::add(database, {.routing_key = "shop.timeouts", .body = item, .message_id = order},
                  {.deliver_at = Clock::now() + minutes(30)});
  database.execute("INSERT INTO shop_orders VALUES (?, ?, 'unpaid', ?)", {order, item, timer});
  transaction.commit();
  say("ordered: " + item);
  return order;
}

/// Paying and timing out race for the same row, so exactly one of them wins.
bool leave_unpaid(sql::Connection& database, const std::string& order, const char* status) {
  const char* update = "UPDATE shop_orders SET status = ? WHERE id = ? AND status = 'unpaid'";
  return database.execute(update, {status, order}).affected == 1;
}

void pay(sql::Connection& database, const std::string& order) {
  sql::Transaction transaction(database);
  const bool in_time = leave_unpaid(database, order, "paid");
  const sql::Row row =
      database.execute("SELECT item, timer FROM shop_orders WHERE id = ?", {order}).rows.at(0);
  const bool cancelled = in_time && outbox::cancel(database, row.integer(1));
  transaction.commit();
  say((in_time ? "paid: " : "too late to pay: ") + std::string(row.text(0)) +
      (cancelled ? ", and its timer is cancelled" : ""));
}

Verdict time_out(const Delivery& timer) {
  if (leave_unpaid(*example::open_database(), timer.message_id, "cancelled")) {
    say("cancelled, unpaid after 30 minutes: " + timer.body);
  }
  return Verdict::done;
}

Verdict start_campaign(const Delivery& campaign) {
  say("campaign started: " + campaign.body);
  return Verdict::done;
}

void schedule(Publisher& publisher, const Message& campaign, Clock::time_point start) {
  if (const Outcome outcome = publisher.publish_at(start, campaign); !outcome.confirmed()) {
    throw std::runtime_error(outcome.reason);
  }
}

}  // namespace

int main() try {
  const auto database = example::open_database();
  outbox::init(*database);
  database->execute(
      "CREATE TABLE IF NOT EXISTS shop_orders "
      "(id VARCHAR(32) PRIMARY KEY, item TEXT, status VARCHAR(16), timer BIGINT)");
  Connection broker(example::setting("BROKER_URL"));
  broker.declare(Queue{.name = "shop.timeouts"});
  broker.declare(Queue{.name = "shop.campaigns"});
  const std::jthread relay = example::start_relay();

  const auto redis = inbox::open_redis(example::setting("REDIS_URL"));
  const Handler start_once = inbox::once("campaigns", redis, start_campaign);
  std::atomic<int> campaign_messages = 0;
  const Consumer timeouts(broker, "shop.timeouts", time_out);
  const Consumer campaigns(broker, "shop.campaigns", [&](const Delivery& campaign) {
    const Verdict verdict = start_once(campaign);
    campaign_messages += verdict == Verdict::done ? 1 : 0;
    return verdict;
  });

  pay(*database, place_order(*database, "kettle"));
  const std::string teapot = place_order(*database, "teapot");

  Publisher publisher(broker);
  const auto now = Clock::now();
  const Message evening{"", "shop.campaigns", "evening sale", unique_id()};
  const Message flash{"", "shop.campaigns", "flash sale", unique_id()};
  schedule(publisher, evening, now + minutes(40));
  schedule(publisher, flash, now + minutes(10));
  schedule(publisher, flash, now + minutes(10));  // A double click, which Redis makes harmless.

  example::wait_until([&] {
    const char* unpaid = "SELECT 1 FROM shop_orders WHERE id = ? AND status = 'unpaid'";
    return campaign_messages >= 3 && database->execute(unpaid, {teapot}).rows.empty();
  });
  pay(*database, teapot);
} catch (const std::exception& error) {
  return example::report(error);
}
