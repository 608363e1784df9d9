#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <memory>
#include <optional>

#include "cli/commands.h"
#include "cli/database_commands.h"
#include "cli/framework/signals.h"
#include "cli/relay_metrics.h"
#include "cli/relay_settings.h"
#include "net/http/server.h"

namespace waybill::cli {
namespace {

struct RelayArguments : RelaySettings {
  std::string broker;
  std::optional<HostPort> http;
};

http::Response answer_relay_request(const http::Request& request, const outbox::Relay& relay) {
  const std::string page = request.path.size() == 1 ? request.path[0] : "";
  if (page != "metrics" && page != "health") {
    return http::error_response(404, "not_found", "the relay serves /metrics and /health");
  }
  if (page == "metrics") {
    return {.content_type = "text/plain; version=0.0.4",
            .body = status_metrics(relay.status()) + backlog_metrics(relay)};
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
  outbox::Relay relay(arguments.database(), arguments.broker, arguments.options);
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
  Command command{
      .name = "relay",
      .summary = "Publish the rows that applications commit to an outbox table",
      .details = "Any number may run on one table: one publishes, and the others stand by.",
      .examples = {"waybill relay --db postgresql://app@localhost/shop --broker amqp://localhost"},
      .options = {db_option(&arguments->database_url),
                  required_broker_option(&arguments->broker),
                  {"http", &arguments->http,
                   "Where to serve /metrics and /health; by default, nowhere"}},
      .has_settings = true,
      .run = [arguments] {
        return explain_missing_table(kOutboxRemedy, [&] { return run_relay(*arguments); });
      }};
  std::ranges::move(arguments->row_options(""), std::back_inserter(command.options));
  return command;
}

}  // namespace

std::vector<Command> relay_commands() { return {relay_command()}; }

}  // namespace waybill::cli
