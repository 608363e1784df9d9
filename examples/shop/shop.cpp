// An unpaid order is cancelled after 30 minutes, and campaigns start at their own times.
// The warehouse hears each order's events in order, even when one has to be tried again.

#include <waybill/inbox.h>
#include <waybill/outbox.h>
#include <waybill/publisher.h>

#include <atomic>

#include "../example.h"

namespace {

using namespace waybill;
using example::minutes;
using example::require;
using example::say;
using Clock = std::chrono::system_clock;

/// The outbox keeps an order's events in order as far as the queue, and the queue's group beyond.
void announce(sql::Connection& database, const std::string& order, const std::string& event) {
  outbox::add(database, {.routing_key = "shop.events", .body = event, .correlation_id = order},
              {.ordering_key = order});
}

/// The order and its timer are committed together, or not at all.
std::string place_order(sql::Connection& database, const std::string& item) {
  std::string order = unique_id();
  sql::Transaction transaction(database);
  const std::int64_t timer =
      outbox::add(database, {.routing_key = "shop.timeouts", .body = item, .message_id = order},
                  {.deliver_at = Clock::now() + minutes(30)});
  database.execute("INSERT INTO shop_orders VALUES (?, ?, 'unpaid', ?)", {order, item, timer});
  announce(database, order, item + " placed");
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
  if (in_time) {
    announce(database, order, std::string(row.text(0)) + " paid");
  }
  transaction.commit();
  say((in_time ? "paid: " : "too late to pay: ") + std::string(row.text(0)) +
      (cancelled ? ", and its timer is cancelled" : ""));
}

Verdict time_out(const Delivery& timer) {
  const auto database = example::open_database();
  sql::Transaction transaction(*database);
  if (leave_unpaid(*database, timer.message_id, "cancelled")) {
    announce(*database, timer.message_id, timer.body + " cancelled");
    transaction.commit();
    say("cancelled, unpaid after 30 minutes: " + timer.body);
  }
  return Verdict::done;
}

void tell_warehouse(const Delivery& event) {
  if (event.body == "kettle placed" && event.attempt == 1) {
    throw RetryAfter(minutes(5), "the warehouse is busy");
  }
  say("warehouse: " + event.body + (event.attempt > 1 ? ", after: " + event.last_error : ""));
}

Verdict start_campaign(const Delivery& campaign) {
  say("campaign started: " + campaign.body);
  return Verdict::done;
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
  if (broker.has_extensions()) {
    broker.declare(Queue{.name = "shop.events", .groups = {.by = "correlation_id"}});
  } else {
    say("this broker has no groups, so an event may overtake one that is retried");
    broker.declare(Queue{.name = "shop.events"});
  }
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
  std::atomic<int> events = 0;
  const Consumer warehouse(broker, "shop.events", [&](const Delivery& event) {
    tell_warehouse(event);
    ++events;
    return Verdict::done;
  });

  pay(*database, place_order(*database, "kettle"));
  const std::string teapot = place_order(*database, "teapot");

  Publisher publisher(broker);
  const auto now = Clock::now();
  const Message evening{"", "shop.campaigns", "evening sale", unique_id()};
  const Message flash{"", "shop.campaigns", "flash sale", unique_id()};
  require(publisher.publish_at(now + minutes(40), evening));
  require(publisher.publish_at(now + minutes(10), flash));
  // A double click, which Redis makes harmless.
  require(publisher.publish_at(now + minutes(10), flash));

  example::wait_until([&] {
    const char* unpaid = "SELECT 1 FROM shop_orders WHERE id = ? AND status = 'unpaid'";
    return campaign_messages >= 3 && events >= 4 &&
           database->execute(unpaid, {teapot}).rows.empty();
  });
  pay(*database, teapot);
} catch (const std::exception& error) {
  return example::report(error);
}
