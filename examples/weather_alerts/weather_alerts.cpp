// Polls a feed of alerts and texts each to its area's phone, through a gateway that often fails.

#include <waybill/consumer.h>
#include <waybill/outbox.h>
#include <waybill/publisher.h>

#include <atomic>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "../curl_call.h"
#include "../example.h"

namespace {

using namespace waybill;
using example::minutes;
using example::require;
using example::say;

constexpr int kPolls = 4;  // A service would go on for ever.

/// An alert is noted as seen in the transaction that queues its SMS, so it is queued once.
void poll_feed(sql::Connection& database) {
  const auto feed = boost::json::parse(example::CurlCall(example::setting("FEED_URL")).perform());
  for (const boost::json::value& alert : feed.as_array()) {
    const std::string id(alert.at("id").as_string());
    sql::Transaction transaction(database);
    if (database.execute("SELECT 1 FROM weather_alerts WHERE id = ?", {id}).rows.empty()) {
      const boost::json::object sms{{"to", alert.at("phone")}, {"text", alert.at("text")}};
      database.execute("INSERT INTO weather_alerts VALUES (?)", {id});
      outbox::add(database,
                  {.routing_key = "weather.sms", .body = serialize(sms), .message_id = id});
    }
    transaction.commit();
  }
}

/// Returns why it failed; empty if it did not.
std::string call_gateway(const Delivery& sms) try {
  example::CurlCall call(example::setting("GATEWAY_URL"));
  const auto headers = example::CurlCall::list({"Content-Type: application/json"});
  call.set(CURLOPT_HTTPHEADER, headers.get());
  call.set(CURLOPT_POSTFIELDS, sms.body.c_str());
  call.perform();
  return "";
} catch (const std::runtime_error& error) {
  return error.what();
}

Verdict send_sms(const Delivery& sms) {
  const auto database = example::open_database();
  const std::string failure = call_gateway(sms);
  const std::string outcome = failure.empty() ? "sent" : sms.last_attempt ? "parked" : "failed";
  database->execute("INSERT INTO weather_outcomes VALUES (?, ?, ?, ?)",
                    {sms.message_id, std::int64_t{sms.attempt}, outcome, failure});
  say(sms.body + " attempt " + std::to_string(sms.attempt) + ": " + outcome);
  if (!failure.empty()) {
    throw std::runtime_error(failure);  // It stays with the message, also when that is parked.
  }
  return Verdict::done;
}

}  // namespace

int main() try {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  const auto database = example::open_database();
  outbox::init(*database);
  database->execute("CREATE TABLE IF NOT EXISTS weather_alerts (id VARCHAR(255) PRIMARY KEY)");
  database->execute(
      "CREATE TABLE IF NOT EXISTS weather_outcomes "
      "(alert VARCHAR(255), attempt INTEGER, outcome VARCHAR(16), failure TEXT)");
  Connection broker(example::setting("BROKER_URL"));
  Queue texts{.name = "weather.sms",
              .retry_waits = {minutes(2), minutes(2), minutes(5), minutes(5), minutes(10)}};
  if (broker.has_extensions()) {
    // The gateway takes one SMS a minute, and is left alone for a while when it keeps failing.
    texts.pace = {.rate = Rate{1, minutes(1)}, .breaker_failures = 3, .breaker_wait = minutes(15)};
  } else {
    say("this broker has no rate, breaker or recurring messages");
  }
  broker.declare(texts);
  broker.declare(Queue{.name = "weather.polls"});
  const std::jthread relay = example::start_relay();
  const Consumer sender(broker, "weather.sms", send_sms, {.workers = 4});
  std::atomic<int> polls = 0;
  const Consumer poller(broker, "weather.polls", [&](const Delivery& poll) {
    say("polling " + poll.message_id);
    try {
      poll_feed(*example::open_database());
    } catch (const std::exception& error) {
      example::report(error);  // The next poll is the retry.
    }
    ++polls;
    return Verdict::done;
  });

  Publisher publisher(broker);
  if (broker.has_extensions()) {
    // However many instances publish this, the feed is polled once a minute.
    const Message poll{.routing_key = "weather.polls", .schedule_key = "feed"};
    const Cron each_minute{"@every " + std::to_string(minutes(1).count()) + "ms"};
    require(publisher.publish_recurring(each_minute, poll));
    example::wait_until([&] { return polls >= kPolls; });
    require(publisher.cancel(poll));
  } else {
    for (int poll = 1; poll <= kPolls; ++poll) {
      require(publisher.publish_after(minutes(poll), {.routing_key = "weather.polls"}));
    }
  }
  example::wait_until([&] {
    const char* open_alerts =
        "SELECT 1 FROM weather_alerts WHERE id NOT IN "
        "(SELECT alert FROM weather_outcomes WHERE outcome <> 'failed')";
    return polls >= kPolls && database->execute(open_alerts).rows.empty();
  });
} catch (const std::exception& error) {
  return example::report(error);
}
