#include "admin/node_reports.h"

#include <unistd.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <filesystem>
#include <fstream>

#include "base/machine.h"

namespace waybill::admin {
namespace {

std::uint64_t count_descriptors(std::uint64_t descriptors_max) {
  std::error_code error;
  const std::filesystem::directory_iterator open("/proc/self/fd", error);
  // The listing needs a descriptor too.
  return error ? descriptors_max : static_cast<std::uint64_t>(std::distance(open, {})) - 1;
}

/// What the process has read from devices and written to them.
void add_io_figures(json::object& figures) {
  std::ifstream counters("/proc/self/io");
  std::uint64_t count = 0;
  for (std::string name; counters >> name >> count;) {
    if (name == "read_bytes:" || name == "write_bytes:") {
      figures["io_" + name.substr(0, name.size() - 1)] = count;
    }
  }
}

json::array epoch_seconds(const std::vector<std::chrono::sys_seconds>& times) {
  json::array seconds;
  for (const auto time : times) {
    seconds.emplace_back(time.time_since_epoch().count());
  }
  return seconds;
}

}  // namespace

json::object own_report(const Node& node, const server::Resources::Figures& used,
                        std::size_t sockets) {
  const server::Limits& limits = node.server.limits();
  const std::uint64_t descriptors_max = node.server.descriptors_max();
  const auto uptime = std::chrono::steady_clock::now() - node.started_at;
  json::object figures{{"uptime", uptime / std::chrono::milliseconds(1)},
                       {"os_pid", std::to_string(getpid())},
                       {"processors", available_cores()},
                       {"fd_used", count_descriptors(descriptors_max)},
                       {"fd_total", descriptors_max},
                       {"sockets_used", sockets},
                       {"sockets_total", node.server.ledger().limit(Account::sockets)},
                       {"mem_used", used.memory_bytes},
                       {"mem_limit", limits.memory_bytes_max},
                       {"mem_alarm", used.memory_alarm},
                       {"disk_free", used.disk_free_bytes},
                       {"disk_free_limit", limits.disk_free_bytes_min},
                       {"disk_free_alarm", used.disk_alarm}};
  add_io_figures(figures);
  json::array listeners;
  for (const auto& [protocol, address] : node.listeners) {
    listeners.push_back(
        json::object{{"protocol", protocol}, {"interface", address.host}, {"port", address.port}});
  }
  const tls::Expiry expiry = node.tls ? node.tls->expiry() : tls::Expiry{};
  return {{"figures", std::move(figures)},
          {"listeners", std::move(listeners)},
          {"certfile_expires_on", epoch_seconds(expiry.chain)},
          {"cacertfile_expires_on", epoch_seconds(expiry.client_ca)}};
}

std::vector<ReportedNode> reported_nodes(const Call& call) {
  std::vector<server::NodeStatus> statuses{{call.node.name, true, true, true, 0}};
  server::Resources::Figures used;
  std::size_t sockets = 0;
  call.core.look([&] {
    server::Server& server = call.node.server;
    if (server.membership != nullptr) {
      statuses = server.membership->status().nodes;
    }
    used = call.node.resources();
    sockets = server.owners_descriptors + server.ledger().used(Account::sockets);
  });
  std::vector<ReportedNode> nodes;
  for (server::NodeStatus& status : statuses) {
    ReportedNode& node = nodes.emplace_back(ReportedNode{std::move(status)});
    if (node.status.leader) {
      node.report = own_report(call.node, used, sockets);
    } else if (!node.status.report.empty()) {
      node.report = json::parse(node.status.report).as_object();
    }
  }
  return nodes;
}

std::string_view asked_node_name(const Call& call) {
  return call.request.header(server::kForwardedByHeader).value_or(call.node.name);
}

json::object asked_node_report(const Call& call) {
  for (ReportedNode& node : reported_nodes(call)) {
    if (node.status.name == asked_node_name(call) && !node.report.empty()) {
      return std::move(node.report);
    }
  }
  throw Refusal(503, "service_unavailable",
                fmt::format("the leader has not heard from {}", asked_node_name(call)));
}

}  // namespace waybill::admin
