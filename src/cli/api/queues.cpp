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
  std::vector<Row> rows{
      {"VHOST", "NAME", "READY", "UNACKED", "SCHEDULED", "PARKED", "CONSUMERS", "STATE"}};
  for (const json::value& queue : queues.as_array()) {
    Row& row = rows.emplace_back();
    for (const char* member : {"vhost", "name", "messages_ready", "messages_unacknowledged",
                               "messages_scheduled", "messages_parked", "consumers", "state"}) {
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

Command pause_queue_command() {
  auto name = std::make_shared<std::string>();
  auto span = std::make_shared<std::optional<std::string>>();
  return with_api(
      {.name = "pause",
       .summary = "Stop a queue's deliveries, and nothing else",
       .examples = {"waybill queues pause sms", "waybill queues pause sms --for 10m"},
       .positionals = {{"queue", name.get(), "The queue's name", "", true}},
       .options = {{"for", span.get(), "Resume by itself after this long", "DURATION"}}},
      [name, span](const Api& api) {
        api.request({.method = "PUT",
                     .path = {"queues", api.vhost(), *name, "pause"},
                     .body = *span ? serialize(json::object{{"for", **span}}) : "",
                     .if_missing = fmt::format("no queue '{}'", *name)});
        api.report({{"paused", *name}}, fmt::format("Paused '{}'.", *name));
        return kExitOk;
      });
}

Command resume_queue_command() {
  auto name = std::make_shared<std::string>();
  return with_api({.name = "resume",
                   .summary = "End a queue's pause, and close its breaker",
                   .examples = {"waybill queues resume sms"},
                   .positionals = {{"queue", name.get(), "The queue's name", "", true}}},
                  [name](const Api& api) {
                    api.request({.method = "PUT",
                                 .path = {"queues", api.vhost(), *name, "resume"},
                                 .if_missing = fmt::format("no queue '{}'", *name)});
                    api.report({{"resumed", *name}}, fmt::format("Resumed '{}'.", *name));
                    return kExitOk;
                  });
}

struct GroupChoice {
  std::string queue;
  std::string state;
  std::uint64_t limit = 100;
};

int list_groups(const Api& api, const GroupChoice& choice) {
  json::array groups;
  json::value next = "";
  while (next.is_string() && groups.size() < choice.limit) {
    const json::value page =
        api.request({.path = {"queues", api.vhost(), choice.queue, "groups"},
                     .query = {{"state", choice.state},
                               {"after", std::string(next.as_string())},
                               {"limit", std::to_string(choice.limit - groups.size())}},
                     .if_missing = fmt::format("no queue '{}'", choice.queue)});
    const json::array& items = page.at("items").as_array();
    groups.insert(groups.end(), items.begin(), items.end());
    next = page.at("next");
  }
  if (next.is_string()) fmt::print(stderr, "There may be more; raise --limit to see them.\n");
  if (api.as_json) {
    print_json(groups);
    return kExitOk;
  }
  std::vector<Row> rows{{"KEY", "READY", "OUT", "STATE"}};
  for (const json::value& group : groups) {
    Row& row = rows.emplace_back();
    for (const char* member : {"key", "ready", "out", "state"})
      row.push_back(text_at(group, member));
  }
  print_table(rows);
  return kExitOk;
}

Command groups_command() {
  auto choice = std::make_shared<GroupChoice>();
  return with_api(
      {.name = "groups",
       .summary = "List the keys of a grouped queue",
       .examples = {"waybill queues groups orders --state held"},
       .positionals = {{"queue", &choice->queue, "The queue's name", "", true}},
       .options = {{"state", &choice->state, "Only those that are ready, busy, retrying or held"},
                   {"limit", integer(&choice->limit, 1), "The most keys to show"}}},
      [choice](const Api& api) { return list_groups(api, *choice); });
}

}  // namespace

Command queues_command() {
  auto name = std::make_shared<std::string>();
  return with_api(
      {.name = "queues",
       .summary = "List queues with their ready, scheduled and parked messages",
       .examples = {"waybill queues", "waybill queues --name mail --json"},
       .options = {{"name", name.get(), "Only queues whose name contains this"}},
       .subcommands = {declare_queue_command(), delete_queue_command(), pause_queue_command(),
                       resume_queue_command(), groups_command()}},
      [name](const Api& api) { return list_queues(api, *name); });
}

}  // namespace waybill::cli
