#include <memory>
#include <thread>

#include "base/text.h"
#include "cli/api/api.h"
#include "cli/cluster_settings.h"
#include "cli/commands.h"
#include "cli/framework/output.h"
#include "cluster/founding.h"

namespace waybill::cli {
namespace {

Command cluster_init_command() {
  const auto settings = std::make_shared<ClusterSettings>();
  return {.name = "init",
          .summary = "Enter a new cluster in etcd",
          .details = "Do this once. The first node to start then leads, with any data that it has.",
          .examples = {"waybill cluster init --etcd http://10.0.0.1:2379 --cluster orders"},
          .options = settings->etcd_options(),
          .run = [settings] {
            const cluster::EtcdSettings etcd = settings->etcd();
            const bool created = cluster::create_cluster(etcd);
            fmt::print("The cluster '{}' {}.\n", etcd.cluster,
                       created ? "is ready for its first node" : "exists already; nothing changed");
            return kExitOk;
          }};
}

Command cluster_recover_command() {
  const auto settings = std::make_shared<ClusterSettings>();
  const auto data = std::make_shared<std::string>();
  Command command{
      .name = "recover",
      .summary = "Start a cluster again from one node's data",
      .details =
          "For when etcd has lost its data, or every node that was in sync is gone. It also "
          "promotes a replica; if its etcd is gone too, name a new one. Stop all "
          "nodes first. The others then replace their data with this one's, so whatever this one "
          "lacks is lost.",
      .examples = {"waybill cluster recover --etcd http://10.0.0.1:2379 --cluster orders "
                   "--data /var/lib/waybill"},
      .options = settings->etcd_options(),
      .run = [settings, data] {
        cluster::recover_cluster(settings->etcd(), *data);
        fmt::print(
            "The cluster goes on from this data. Start its node, and then the others.\n"
            "Nothing is confirmed until --min-copies nodes are in sync.\n");
        return kExitOk;
      }};
  command.options.push_back({"data", data.get(), "The chosen node's data directory", "DIR", true});
  return command;
}

int show_cluster(const Api& api) {
  const json::value status = api.request({.path = {"cluster"}});
  const json::array& nodes = status.at("nodes").as_array();
  const bool etcd_works = status.at("etcd_reachable") == true;
  if (api.as_json) {
    print_json(status);
  } else {
    print_records(nodes,
                  {"name", "running", "leader", "in_sync", "replica", "lag_bytes", "newest_format"},
                  false);
    fmt::print("\nEpoch {}; format {}; {} copies are needed; {}.\n", text_at(status, "epoch"),
               text_at(status, "format"), text_at(status, "min_copies"),
               etcd_works ? "the leader reaches etcd"
                          : "etcd takes no changes: " + printable(text_at(status, "etcd_error")));
  }
  const auto in_sync = [](const json::value& node) { return node.at("in_sync") == true; };
  const auto is_well = [&](const json::value& node) {
    if (text_at(node, "replica") != "true") return in_sync(node);
    return node.at("following") == true && !node.at("lag_bytes").is_null();
  };
  const bool healthy =
      etcd_works && std::ranges::all_of(nodes, is_well) &&
      std::ranges::count_if(nodes, in_sync) >= status.at("min_copies").to_number<int>();
  return healthy ? kExitOk : kExitFailed;
}

int hand_over(const Api& api, const std::string& to) {
  const json::value answer =
      api.request({.method = "POST", .path = {"cluster", "handover"}, .query = {{"to", to}}});
  const std::string successor = text_at(answer, "leader");
  for (int tries = 0; tries < 50; ++tries) {
    try {
      if (text_at(api.request({.path = {"cluster"}}), "leader") == successor) {
        api.report(answer, successor + " leads.");
        return kExitOk;
      }
    } catch (const Failure& failure) {
      if (failure.status() != kExitFailed) throw;  // For a moment, no node leads.
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return fail("{} has not taken over; see `waybill cluster status`", successor);
}

}  // namespace

std::vector<Command> cluster_commands() {
  const auto node = std::make_shared<std::string>();
  return {
      {.name = "cluster",
       .summary = "Set up and look after a cluster",
       .subcommands = {
           cluster_init_command(),
           with_api({.name = "status",
                     .summary = "Show each node, and how far behind it is",
                     .details = "Exits with 1 unless etcd takes changes, every replica follows "
                                "with a whole copy, and every other node is in sync.",
                     .examples = {"waybill cluster status"}},
                    show_cluster),
           with_api({.name = "handover",
                     .summary = "Pass the lead to another node",
                     .details = "Clients are disconnected, and may reconnect at once.",
                     .examples = {"waybill cluster handover --to 10.0.0.2:5673"},
                     .options = {{"to", node.get(), "The next leader; by default any", "NODE"}}},
                    [node](const Api& api) { return hand_over(api, *node); }),
           with_api({.name = "remove",
                     .summary = "Forget a node that has been stopped for good",
                     .examples = {"waybill cluster remove 10.0.0.3:5673"},
                     .positionals = {{"node", node.get(), "Its --peer address", "NODE", true}}},
                    [node](const Api& api) {
                      (void)api.request({.method = "DELETE", .path = {"nodes", *node}});
                      api.report(json::object{{"removed", *node}}, "Removed " + *node + ".");
                      return kExitOk;
                    }),
           cluster_recover_command()}}};
}

}  // namespace waybill::cli
