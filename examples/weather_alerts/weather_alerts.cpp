// Polls a feed of alerts and texts each to its area's phone, through a gateway that often fails.

#include <waybill/consumer.h>
#include <waybill/outbox.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "../curl_call.h"
#include "../example.h"

namespace {

using namespace waybill;
using example::minutes;
using example::say;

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
  return failure.empty() ? Verdict::done : Verdict::retry;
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
  broker.declare(
      Queue{.name = "weather.sms",
            .retry_waits = {minutes(2), minutes(2), minutes(5), minutes(5), minutes(10)}});
  const std::jthread relay = example::start_relay();
  const Consumer sender(broker, "weather.sms", send_sms, {.workers = 4});

  for (int poll = 0; poll < 4; ++poll) {  // A service would go on for ever.
    try {
      poll_feed(*database);
    } catch (const std::exception& error) {
      example::report(error);
    }
    std::this_thread::sleep_for(minutes(1));
  }
  example::wait_until([&] {
    const char* open_alerts =
        "SELECT 1 FROM weather_alerts WHERE id NOT IN "
        "(SELECT alert FROM weather_outcomes WHERE outcome <> 'failed')";
    return database->execute(open_alerts).rows.empty();
  });
} catch (const std::exception& error) {
  return example::report(error);
}
