#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <memory>

#include "cli/commands.h"
#include "cli/database_commands.h"
#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "library/checker/checker.h"
#include "library/checker/ledger.h"

namespace waybill::cli {
namespace {

struct ChecksArguments {
  std::string db;
  std::string broker;
  int max_resends = 3;
  std::vector<std::string> ids;
  bool json = false;
};

int list_failed_checks(sql::Connection& database, const ChecksArguments& arguments) {
  boost::json::array records;
  for (const checks::FailedCheck& failed : checks::list_failed(database, arguments.ids)) {
    records.push_back(boost::json::object{{"message_id", as_utf8(failed.check.message_id)},
                                          {"status", "failed"},
                                          {"reply_to", as_utf8(failed.check.reply_to)},
                                          {"reason", failed.reason},
                                          {"failed_at", failed.failed_at_ms}});
  }
  print_records(records, {"message_id", "reply_to", "reason"}, arguments.json);
  return kExitOk;
}

int retry_failed_checks(sql::Connection& database, const ChecksArguments& arguments) {
  std::optional<Connection> broker;
  if (!arguments.broker.empty()) {
    broker.emplace(arguments.broker, ConnectionOptions{.name = "waybill checks retry"});
  }
  const std::int64_t count = checks::retry_failed(database, arguments.ids);
  if (broker) {
    Publisher publisher(*broker);
    checks::restart_retrying(database, publisher);
  }
  if (arguments.json) {
    print_json(boost::json::object{{"count", count}});
  } else {
    fmt::print("{} failed {} being asked for again.\n", count,
               count == 1 ? "message is" : "messages are");
  }
  return expect_all(arguments.ids, count, "no message with such an id has run out of resends");
}

Command failed_checks_command(const std::string& name, std::string summary,
                              const std::shared_ptr<ChecksArguments>& arguments,
                              int (*action)(sql::Connection&, const ChecksArguments&)) {
  const auto run = [=] {
    return explain_missing_table("`waybill checker` creates it", [&] {
      return action(*sql::open(arguments->db, {.create = false}), *arguments);
    });
  };
  return {.name = name,
          .summary = std::move(summary),
          .examples = {fmt::format("waybill checks {} --db sqlite:checks.db", name)},
          .positionals = {{"message-id", &arguments->ids, "Only these; by default, all"}},
          .options = {db_option(&arguments->db), {"json", &arguments->json, "Print JSON"}},
          .run = run};
}

Command checks_command() {
  auto arguments = std::make_shared<ChecksArguments>();
  Command retry = failed_checks_command("retry", "Ask for failed messages again", arguments,
                                        retry_failed_checks);
  retry.options.push_back(
      {"broker", &arguments->broker, "Ask at once, rather than leave it to a checker", "URL"});
  return {.name = "checks",
          .summary = "List or retry the messages that failed their delivery check",
          .subcommands = {failed_checks_command("list", "Show the failed messages, with reasons",
                                                arguments, list_failed_checks),
                          std::move(retry)}};
}

Command checker_command() {
  auto arguments = std::make_shared<ChecksArguments>();
  const auto run = [arguments] {
    checks::run_checker([&] { return sql::open(arguments->db); }, arguments->broker,
                        arguments->max_resends, stop_on_signals());
    return kExitOk;
  };
  return {.name = "checker",
          .summary = "Record receipts, and ask senders again for messages that have none",
          .examples = {"waybill checker --db sqlite:checks.db --broker amqp://localhost"},
          .options = {db_option(&arguments->db),
                      required_broker_option(&arguments->broker),
                      {"max-resends", integer(&arguments->max_resends),
                       "How often to ask before a message is failed"}},
          .has_settings = true,
          .run = run};
}

}  // namespace

std::vector<Command> checker_commands() { return {checker_command(), checks_command()}; }

}  // namespace waybill::cli
