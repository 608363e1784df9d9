#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <memory>
#include <optional>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/database_commands.h"
#include "cli/framework/signals.h"
#include "net/http/server.h"
#include "waybill/outbox.h"
#include "waybill/relay.h"

namespace waybill::cli {
namespace {

struct RelayArguments {
  std::string db;
  std::string broker;
  std::optional<HostPort> http;
  outbox::RelayOptions options;
};

std::string relay_metrics(const outbox::Relay& relay) {
  const outbox::RelayStatus status = relay.status();
  std::string text;
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    text += fmt::format("# HELP waybill_{0} {1}\n# TYPE waybill_{0} {2}\nwaybill_{0} {3}\n", name,
                        help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("relay_healthy", "Whether this relay can work.", status.problem.empty() ? 1 : 0);
  add("relay_active", "Whether this relay is the one that publishes.", status.active ? 1 : 0);
  add("relay_sent_total", "Rows that this relay has sent.", status.rows_sent);
  add("relay_failures_total", "Tries of this relay that have failed.", status.tries_failed);
  try {
    const outbox::Backlog backlog = relay.backlog();
    add("outbox_backlog", "Pending rows that are due.", backlog.due);
    add("outbox_oldest_age_seconds", "How long the oldest of them has been due.",
        std::chrono::duration<double>(backlog.oldest_age).count());
    add("outbox_scheduled", "Pending rows whose deliver_at has not come.", backlog.scheduled);
    add("outbox_failed", "Rows that wait for a person.", backlog.failed);
    add("outbox_held", "Due rows that a failed row of their key holds back.", backlog.held);
  } catch (const sql::Error& error) {
    // A figure that is missing alerts; a stale one would reassure.
    log::warn("cannot measure the backlog: {}", error.what());
  }
  return text;
}

http::Response answer_relay_request(const http::Request& request, const outbox::Relay& relay) {
  const std::string page = request.path.size() == 1 ? request.path[0] : "";
  if (page != "metrics" && page != "health") {
    return http::error_response(404, "not_found", "the relay serves /metrics and /health");
  }
  if (page == "metrics") {
    return {.content_type = "text/plain; version=0.0.4", .body = relay_metrics(relay)};
  }
  const outbox::RelayStatus status = relay.status();
  const bool healthy = status.problem.empty();
  boost::json::object health{{"status", healthy ? "ok" : "failed"}, {"active", status.active}};
  if (!healthy) {
    health["reason"] = status.problem;
  }
  return {.status = healthy ? 200U : 503U,
          .content_type = "application/json",
          .body = boost::json::serialize(health)};
}

int run_relay(const RelayArguments& arguments) {
  const std::stop_token stop = stop_on_signals();
  // The time-out leaves room to replace a silent session within 10 s.
  const sql::Source database = [&] {
    return sql::open(arguments.db, {.create = false, .timeout = std::chrono::seconds{8}});
  };
  outbox::Relay relay(database, arguments.broker, arguments.options);
  std::unique_ptr<http::Server> server;
  if (arguments.http) {
    auto started = http::Server::start(
        {.address = *arguments.http, .body_bytes_max = 0, .pool_threads = {4}},
        [&](const http::Request& request) { return answer_relay_request(request, relay); });
    if (!started) {
      return fail("{}", started.error());
    }
    server = std::move(*started);
  }
  relay.run(stop);
  return kExitOk;
}

Command relay_command() {
  auto arguments = std::make_shared<RelayArguments>();
  outbox::RelayOptions& options = arguments->options;
  return {
      .name = "relay",
      .summary = "Publish the rows that applications commit to an outbox table",
      .details = "Any number may run on one table: one publishes, and the others stand by.",
      .examples = {"waybill relay --db postgresql://app@localhost/shop --broker amqp://localhost"},
      .options = {db_option(&arguments->db),
                  required_broker_option(&arguments->broker),
                  {"max-tries", integer(&options.max_tries, 1), "Failures that make a row failed"},
                  {"retry-after", &options.retry_after, "The wait between a row's tries"},
                  {"keep-sent", &options.keep_sent, "How long a sent row stays in the table"},
                  {"http", &arguments->http,
                   "Where to serve /metrics and /health; by default, nowhere"}},
      .has_settings = true,
      .run = [arguments] {
        return explain_missing_table(kOutboxRemedy, [&] { return run_relay(*arguments); });
      }};
}

}  // namespace

std::vector<Command> relay_commands() { return {relay_command()}; }

}  // namespace waybill::cli
