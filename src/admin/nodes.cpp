// The nodes: this one alone, or all of its cluster.

#include <unistd.h>

#include <thread>

#include "admin/call.h"

namespace waybill::admin {
namespace {

server::Membership& membership_of(const Call& call) {
  if (call.node.server.membership == nullptr) {
    throw Refusal(404, "not_found", "this broker is not part of a cluster");
  }
  return *call.node.server.membership;
}

/// What only the node itself knows.
void add_own_figures(const Call& call, json::object& row) {
  const server::Limits& limits = call.node.server.limits();
  const server::Resources::Figures used = call.node.resources();
  row.insert({{"uptime", std::max(call.uptime(), Duration()) / std::chrono::milliseconds(1)},
              {"os_pid", std::to_string(getpid())},
              {"processors", std::thread::hardware_concurrency()},
              {"fd_total", call.node.server.descriptors_max()},
              {"mem_used", used.memory_bytes},
              {"mem_limit", limits.memory_bytes_max},
              {"mem_alarm", used.memory_alarm},
              {"disk_free", used.disk_free_bytes},
              {"disk_free_limit", limits.disk_free_bytes_min},
              {"disk_free_alarm", used.disk_alarm}});
}

json::object describe_node(const Call& call, const server::NodeStatus& node) {
  json::object row{{"name", node.name},
                   {"type", "disc"},
                   {"running", node.running},
                   {"leader", node.leader},
                   {"in_sync", node.in_sync},
                   {"lag_bytes", node.lag_bytes ? json::value(*node.lag_bytes) : json::value()},
                   {"being_drained", false},
                   {"rates_mode", "basic"},
                   {"partitions", json::array()},
                   {"enabled_plugins", json::array()},
                   {"applications", json::array()},
                   {"run_queue", 0},
                   {"proc_total", 0}};
  if (node.leader) {
    add_own_figures(call, row);
  }
  return row;
}

json::array describe_nodes(const Call& call) {
  json::array rows;
  call.core.look([&] {
    const server::Membership* cluster = call.node.server.membership;
    const std::vector<server::NodeStatus> alone{{call.node.name, true, true, true, 0}};
    for (const server::NodeStatus& node : cluster != nullptr ? cluster->status().nodes : alone) {
      rows.push_back(describe_node(call, node));
    }
  });
  return rows;
}

http::Response list_nodes(const Call& call) { return list_response(call, describe_nodes(call)); }

http::Response show_node(const Call& call) {
  for (const json::value& row : describe_nodes(call)) {
    if (row.at("name").as_string() == call["node"]) {
      return json_response(row);
    }
  }
  throw not_found();
}

http::Response remove_node(const Call& call) {
  std::ignore = show_node(call);
  call.core.look([&] { or_refuse(membership_of(call).remove(call["node"])); });
  return no_content();
}

http::Response show_cluster(const Call& call) {
  server::ClusterStatus status;
  call.core.look([&] { status = membership_of(call).status(); });
  return json_response(json::object{{"name", call.node.server.limits().cluster_name},
                                    {"leader", call.node.name},
                                    {"epoch", status.epoch},
                                    {"min_copies", status.min_copies},
                                    {"etcd_reachable", status.etcd_reachable},
                                    {"nodes", describe_nodes(call)}});
}

http::Response hand_over(const Call& call) {
  std::ignore = call.body_with_only({});
  std::string successor;
  call.core.look([&] {
    successor = or_refuse(membership_of(call).hand_over(call.request.parameter("to").value_or("")));
  });
  return json_response(json::object{{"leader", successor}}, 202);
}

}  // namespace

Routes node_routes() {
  using enum Role;
  return {
      {"GET", "nodes", monitoring, list_nodes},
      {"GET", "nodes/{node}", monitoring, show_node},
      {"DELETE", "nodes/{node}", administrator, remove_node},
      {"GET", "cluster", monitoring, show_cluster},
      {"POST", "cluster/handover", administrator, hand_over},
  };
}

}  // namespace waybill::admin
