// The nodes: this one alone, or all of its cluster.

#include "admin/listing.h"
#include "admin/node_reports.h"

namespace waybill::admin {
namespace {

server::Membership& membership_of(const Call& call) {
  if (call.node.server.membership == nullptr) {
    throw Refusal(404, "not_found", "this broker is not part of a cluster");
  }
  return *call.node.server.membership;
}

json::object describe_node(const ReportedNode& node) {
  const server::NodeStatus& status = node.status;
  json::object row{
      {"name", status.name},
      {"type", "disc"},
      {"running", status.running},
      {"leader", status.leader},
      {"in_sync", status.in_sync},
      {"replica", status.replica},
      {"following", status.following},
      {"lag_bytes", status.lag_bytes ? json::value(*status.lag_bytes) : json::value()},
      {"newest_format", status.newest_format ? json::value(*status.newest_format) : json::value()},
      {"being_drained", false},
      {"rates_mode", "basic"},
      {"partitions", json::array()},
      {"enabled_plugins", json::array()},
      {"applications", json::array()},
      {"run_queue", 0},
      {"proc_used", 0},
      {"proc_total", 0}};
  const json::object& figures = Fields(node.report).object("figures");
  row.insert(figures.begin(), figures.end());
  return row;
}

json::array describe_nodes(const Call& call) {
  json::array rows;
  for (const ReportedNode& node : reported_nodes(call)) {
    rows.push_back(describe_node(node));
  }
  return rows;
}

json::object describe_named_node(const Call& call) {
  for (const ReportedNode& node : reported_nodes(call)) {
    if (node.status.name == call["node"]) {
      return describe_node(node);
    }
  }
  throw not_found();
}

/// RabbitMQ splits the total by the parts of its runtime, so here all of it is "other".
json::value memory_breakdown(const json::object& row) {
  const json::value* used = row.if_contains("mem_used");
  if (used == nullptr) {
    return "not_available";
  }
  return json::object{{"strategy", "rss"},
                      {"other_system", *used},
                      {"total", json::object{{"rss", *used}, {"allocated", *used}}}};
}

http::Response list_nodes(const Call& call) { return list_response(call, describe_nodes(call)); }

http::Response show_node(const Call& call) {
  json::object row = describe_named_node(call);
  if (call.request.parameter("memory") == "true") {
    row.emplace("memory", memory_breakdown(row));
  }
  return json_response(row);
}

http::Response show_node_memory(const Call& call) {
  return json_response(json::object{{"memory", memory_breakdown(describe_named_node(call))}});
}

http::Response remove_node(const Call& call) {
  std::ignore = describe_named_node(call);
  call.core.look([&] { or_refuse(membership_of(call).remove(call["node"])); });
  return no_content();
}

http::Response show_cluster(const Call& call) {
  server::ClusterStatus status;
  call.core.look([&] { status = membership_of(call).status(); });
  const bool etcd_works = status.etcd_error.empty();
  return json_response(
      json::object{{"name", call.node.server.limits().cluster_name},
                   {"leader", call.node.name},
                   {"epoch", status.epoch},
                   {"format", status.format},
                   {"min_copies", status.min_copies},
                   {"etcd_reachable", etcd_works},
                   {"etcd_error", etcd_works ? json::value() : json::value(status.etcd_error)},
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

Endpoints node_endpoints() {
  using enum Role;
  return {
      {"GET", "nodes", monitoring, list_nodes},
      {"GET", "nodes/{node}", monitoring, show_node},
      {"GET", "nodes/{node}/memory", monitoring, show_node_memory},
      {"DELETE", "nodes/{node}", administrator, remove_node},
      {"GET", "cluster", monitoring, show_cluster},
      {"POST", "cluster/handover", administrator, hand_over},
  };
}

}  // namespace waybill::admin
