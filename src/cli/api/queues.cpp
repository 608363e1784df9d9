#include <boost/json/serialize.hpp>
#include <memory>

#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/values.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

int list_queues(const Api& api, const std::string& name) {
  const json::value queues = api.request({.path = api.list_path("queues"),
                                          .query = {{"name", name}},
                                          .if_missing = fmt::format("no vhost '{}'", api.vhost())});
  if (api.as_json) {
    print_json(queues);
    return kExitOk;
  }
  std::vector<Row> rows{{"VHOST", "NAME", "READY", "UNACKED", "SCHEDULED", "PARKED", "CONSUMERS"}};
  for (const json::value& queue : queues.as_array()) {
    Row& row = rows.emplace_back();
    for (const char* member : {"vhost", "name", "messages_ready", "messages_unacknowledged",
                               "messages_scheduled", "messages_parked", "consumers"}) {
      row.push_back(text_at(queue, member));
    }
  }
  print_table(rows);
  return kExitOk;
}

struct Declaration {
  std::string name;
  std::vector<std::string> arguments;
};

Command declare_queue_command() {
  auto queue = std::make_shared<Declaration>();
  return with_api(
      {.name = "declare",
       .summary = "Create a durable queue",
       .examples = {"waybill queues declare mail x-retry-schedule=1s,10s,1m x-track=3600000"},
       .positionals = {{"queue", &queue->name, "The queue's name", "", true},
                       {"arguments", &queue->arguments, "Queue arguments, each NAME=VALUE"}}},
      [queue](const Api& api) {
        const json::object body{{"durable", true},
                                {"arguments", parse_assignments(queue->arguments)}};
        api.request({"PUT", {"queues", api.vhost(), queue->name}, {}, serialize(body)});
        api.report({{"declared", queue->name}}, fmt::format("Declared '{}'.", queue->name));
        return kExitOk;
      });
}

Command delete_queue_command() {
  auto name = std::make_shared<std::string>();
  auto force = std::make_shared<bool>(false);
  return with_api({.name = "delete",
                   .summary = "Delete a queue",
                   .examples = {"waybill queues delete mail"},
                   .positionals = {{"queue", name.get(), "The queue's name", "", true}},
                   .options = {{"force", force.get(), "Even if it has messages, which are lost"}}},
                  [name, force](const Api& api) {
                    api.request({.method = "DELETE",
                                 .path = {"queues", api.vhost(), *name},
                                 .query = {{"if-empty", *force ? "false" : "true"}},
                                 .if_missing = fmt::format("no queue '{}'", *name)});
                    api.report({{"deleted", *name}}, fmt::format("Deleted '{}'.", *name));
                    return kExitOk;
                  });
}

}  // namespace

Command queues_command() {
  auto name = std::make_shared<std::string>();
  return with_api({.name = "queues",
                   .summary = "List queues with their ready, scheduled and parked messages",
                   .examples = {"waybill queues", "waybill queues --name mail --json"},
                   .options = {{"name", name.get(), "Only queues whose name contains this"}},
                   .subcommands = {declare_queue_command(), delete_queue_command()}},
                  [name](const Api& api) { return list_queues(api, *name); });
}

}  // namespace waybill::cli
