#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

/// "3 ready, 0 parked": the members named `prefix` + word.
std::string figures_line(const json::value& figures, const std::string& prefix,
                         const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += fmt::format("{}{} {}", line.empty() ? "" : ", ", text_at(figures, prefix + word), word);
  }
  return line;
}

int show_status(const Api& api) {
  const json::value overview = api.request({.path = {"overview"}});
  std::string alarms;
  bool blocked = false;
  if (const json::value* raised = overview.as_object().if_contains("alarms")) {
    for (const json::value& alarm : raised->as_array()) {
      const std::string resource = text_at(alarm, "resource");
      alarms += resource == "etcd" ? "etcd takes no changes; " : "short of " + resource + "; ";
      blocked |= resource != "etcd";
    }
  }
  if (api.as_json) {
    print_json(overview);
  } else {
    const char* outcome = blocked ? "publishers are blocked" : "see `waybill cluster status`";
    print_table({
        {"Broker", fmt::format("{} {} on {}", text_at(overview, "product_name"),
                               text_at(overview, "product_version"), text_at(overview, "node"))},
        {"Health", alarms.empty() ? "ok" : alarms + outcome},
        {"Messages", figures_line(overview.at("queue_totals"), "messages_",
                                  {"ready", "unacknowledged", "scheduled", "parked"})},
        {"Topology", figures_line(overview.at("object_totals"), "", {"queues", "exchanges"})},
        {"Clients",
         figures_line(overview.at("object_totals"), "", {"connections", "channels", "consumers"})},
    });
  }
  return alarms.empty() ? kExitOk : kExitFailed;
}

}  // namespace

Command status_command() {
  return with_api(
      {.name = "status",
       .summary = "Show a running broker's health and totals",
       .details = "Exits with 1 if publishers are blocked, or a cluster's etcd takes no changes.",
       .examples = {"waybill status",
                    "waybill status --api https://ops:secret@mq.example.com:15672"}},
      show_status);
}

}  // namespace waybill::cli
