#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <limits>
#include <memory>

#include "cli/commands.h"
#include "cli/database_commands.h"
#include "cli/framework/output.h"
#include "library/outbox/session.h"
#include "library/sql/dialect.h"
#include "waybill/outbox.h"

namespace waybill::cli {
namespace {

struct OutboxArguments {
  std::string db;
  std::vector<std::string> ids;
  bool json = false;
};

std::unique_ptr<sql::Connection> open_outbox(const OutboxArguments& arguments) {
  return outbox::open_session([&] { return sql::open(arguments.db, {.create = false}); });
}

int init_outbox(const OutboxArguments& arguments) {
  outbox::init(*sql::open(arguments.db));
  fmt::print("The table waybill_outbox is ready.\n");
  return kExitOk;
}

int print_outbox_schema(const OutboxArguments& arguments) {
  const bool only_scheme = arguments.db.find(':') == std::string::npos;
  const sql::Dialect dialect = sql::dialect_of(arguments.db + (only_scheme ? "://" : ""));
  for (const std::string& statement : outbox::schema(dialect)) {
    fmt::print("{};\n\n", statement);
  }
  return kExitOk;
}

int print_outbox_status(const OutboxArguments& arguments) {
  const outbox::Backlog backlog = outbox::measure_backlog(*open_outbox(arguments));
  const boost::json::object status{{"due", backlog.due},
                                   {"oldest_age_ms", backlog.oldest_age.count()},
                                   {"scheduled", backlog.scheduled},
                                   {"failed", backlog.failed},
                                   {"held", backlog.held},
                                   {"held_keys", backlog.held_keys}};
  if (arguments.json) {
    print_json(status);
  } else {
    print_records(boost::json::array(1, status),
                  {"due", "oldest_age_ms", "scheduled", "failed", "held", "held_keys"}, false);
  }
  return kExitOk;
}

int list_failed_rows(sql::Connection& database, const std::vector<std::int64_t>& ids,
                     const OutboxArguments& arguments) {
  boost::json::array records;
  for (const outbox::FailedRow& row : outbox::list_failed(database, ids)) {
    records.push_back(boost::json::object{
        {"id", row.id},
        {"exchange", as_utf8(row.exchange)},
        {"routing_key", as_utf8(row.routing_key)},
        {"message_id", as_utf8(row.message_id)},
        {"ordering_key", as_utf8(row.ordering_key)},
        {"held", row.held},
        {"tries", row.tries},
        {"reason", as_utf8(row.reason)},
        {"failed_at", row.failed_at.time_since_epoch() / std::chrono::milliseconds(1)}});
  }
  print_records(
      records,
      {"id", "exchange", "routing_key", "message_id", "ordering_key", "held", "tries", "reason"},
      arguments.json);
  return kExitOk;
}

int report_changed_rows(std::int64_t count, std::string_view state,
                        const OutboxArguments& arguments) {
  if (arguments.json) {
    print_json(boost::json::object{{"count", count}});
  } else {
    fmt::print("{} failed {} {}.\n", count, count == 1 ? "row is" : "rows are", state);
  }
  return expect_all(arguments.ids, count, "no failed row has such an id");
}

int retry_failed_rows(sql::Connection& database, const std::vector<std::int64_t>& ids,
                      const OutboxArguments& arguments) {
  return report_changed_rows(outbox::retry_failed(database, ids), "pending again", arguments);
}

int discard_failed_rows(sql::Connection& database, const std::vector<std::int64_t>& ids,
                        const OutboxArguments& arguments) {
  return report_changed_rows(outbox::discard_failed(database, ids), "discarded", arguments);
}

using FailedRowsAction = int(sql::Connection&, const std::vector<std::int64_t>&,
                             const OutboxArguments&);

int act_on_failed_rows(const OutboxArguments& arguments, FailedRowsAction* action) {
  using Limits = std::numeric_limits<std::int64_t>;
  std::vector<std::int64_t> ids;
  for (const std::string& text : arguments.ids) {
    const auto id = parse_integer(text, Limits::min(), Limits::max());
    if (!id) {
      return fail_usage("a row's id is a number, not '{}'", text);
    }
    ids.push_back(*id);
  }
  return explain_missing_table(kOutboxRemedy,
                               [&] { return action(*open_outbox(arguments), ids, arguments); });
}

Command failed_rows_command(const std::string& name, std::string summary,
                            FailedRowsAction* action) {
  auto arguments = std::make_shared<OutboxArguments>();
  return {.name = name,
          .summary = std::move(summary),
          .examples = {fmt::format("waybill outbox {} --db sqlite:shop.db", name),
                       fmt::format("waybill outbox {} --db sqlite:shop.db 17 42", name)},
          .positionals = {{"id", &arguments->ids, "Only these rows; by default, all"}},
          .options = {db_option(&arguments->db), {"json", &arguments->json, "Print JSON"}},
          .run = [=] { return act_on_failed_rows(*arguments, action); }};
}

Command outbox_command() {
  auto arguments = std::make_shared<OutboxArguments>();
  Command init{.name = "init",
               .summary = "Create or upgrade the outbox's tables; safe to repeat",
               .examples = {"waybill outbox init --db postgresql://app@localhost/shop"},
               .options = {db_option(&arguments->db)},
               .run = [arguments] { return init_outbox(*arguments); }};
  Command schema{.name = "schema",
                 .summary = "Print the SQL that init would run",
                 .details = "It does not connect, so --db may be just postgresql, mysql or sqlite.",
                 .examples = {"waybill outbox schema --db postgresql > V2__outbox.sql"},
                 .options = {db_option(&arguments->db)},
                 .run = [arguments] { return print_outbox_schema(*arguments); }};
  Command status{.name = "status",
                 .summary = "Count the rows that are due, scheduled, failed or held back",
                 .examples = {"waybill outbox status --db sqlite:shop.db"},
                 .options = {db_option(&arguments->db), {"json", &arguments->json, "Print JSON"}},
                 .run = [arguments] {
                   return explain_missing_table(kOutboxRemedy,
                                                [&] { return print_outbox_status(*arguments); });
                 }};
  return {.name = "outbox",
          .summary = "Create an outbox table, and list, retry or discard its failed rows",
          .subcommands = {
              std::move(init), std::move(schema), std::move(status),
              failed_rows_command("list", "Show the failed rows, with reasons", list_failed_rows),
              failed_rows_command("retry", "Make failed rows pending again", retry_failed_rows),
              failed_rows_command("discard", "Delete failed rows, so that their keys go on",
                                  discard_failed_rows)}};
}

}  // namespace

std::vector<Command> outbox_commands() { return {outbox_command()}; }

}  // namespace waybill::cli
