// RabbitMQ's health checks. Those about one node are about the node that was asked.

#include "admin/health.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <ctime>

#include "admin/encoding.h"
#include "admin/node_reports.h"

namespace waybill::admin {
namespace {

http::Response health(std::string_view failure = "", json::object details = {}) {
  details["status"] = failure.empty() ? "ok" : "failed";
  if (!failure.empty()) {
    details["reason"] = failure;
  }
  return json_response(std::move(details), failure.empty() ? 200 : 503);
}

json::object resource_alarm(std::string_view node, std::string_view resource) {
  return {{"node", node}, {"resource", resource}};
}

/// Those that are `local` block the asked node's publishers, or are its own. etcd's is neither, and
/// must not make a load balancer drop every node.
http::Response check_alarms(const Call& call, bool local) {
  json::array alarms;
  call.core.look([&] {
    for (const json::value& alarm : alarms_of(call.node)) {
      if (!local || alarm.at("resource") != "etcd") {
        alarms.push_back(alarm);
      }
    }
  });
  for (const auto& [status, report] : reported_nodes(call)) {
    if (status.leader || (local && status.name != asked_node_name(call))) {
      continue;
    }
    const Fields figures(Fields(report).object("figures"));
    for (const auto& [flag, resource] :
         {std::pair("mem_alarm", "memory"), std::pair("disk_free_alarm", "disk")}) {
      if (figures.flag(flag)) {
        alarms.push_back(resource_alarm(status.name, resource));
      }
    }
  }
  return alarms.empty() ? health() : health("There are alarms in effect", {{"alarms", alarms}});
}

http::Response check_quorum(const Call& call) {
  std::optional<server::ClusterStatus> cluster;
  call.core.look([&] {
    if (call.node.server.membership != nullptr) {
      cluster = call.node.server.membership->status();
    }
  });
  // As on RabbitMQ: a broker that is in no cluster could otherwise never be stopped.
  if (!cluster) {
    return health();
  }
  bool in_sync = false;
  std::size_t others = 0;
  for (const server::NodeStatus& node : cluster->nodes) {
    if (node.name == asked_node_name(call)) {
      if (node.replica) return health();
      in_sync = node.in_sync;
    } else if (node.in_sync) {
      ++others;
    }
  }
  if (others < cluster->min_copies) {
    return health(fmt::format("Without {}, the nodes in sync would be {}, and min-copies is {}",
                              asked_node_name(call), others, cluster->min_copies));
  }
  if (in_sync && !cluster->etcd_error.empty()) {
    return health(fmt::format("etcd could not record that {} has stopped: {}",
                              asked_node_name(call), cluster->etcd_error));
  }
  return health();
}

http::Response check_in_sync(const Call& call) {
  const std::string_view name = asked_node_name(call);
  for (const auto& [status, report] : reported_nodes(call)) {
    if (status.name != name) continue;
    if (status.in_sync) return health();
    if (status.replica) return health(fmt::format("{} is a replica, so it is never in sync", name));
  }
  return health(fmt::format("{} is not in sync", name));
}

http::Response check_connection_limit(const Call& call) {
  const json::value figures = asked_node_report(call).at("figures");
  const auto open = figures.at("fd_used").to_number<std::uint64_t>();
  const auto limit = figures.at("sockets_total").to_number<std::uint64_t>();
  return open < limit
             ? health()
             : health(fmt::format("{} files are open, and new clients wait from {}", open, limit));
}

/// The catalog is read, and a leader chosen, before any request is answered.
http::Response check_serving(const Call& call) {
  call.core.look([&] { call.require_vhost_in_path(); });
  return health();
}

http::Response check_health(const Call& call) {
  const std::string& check = call["check"];
  if (check == "alarms" || check == "local-alarms") {
    return check_alarms(call, check == "local-alarms");
  }
  if (check == "node-is-quorum-critical") {
    return check_quorum(call);
  }
  if (check == "node-in-sync") {
    return check_in_sync(call);
  }
  if (check == "below-node-connection-limit" || check == "ready-to-serve-clients") {
    return check_connection_limit(call);
  }
  // A vhost cannot fail by itself and there is no maintenance mode, so an answer is the proof.
  if (check == "virtual-hosts" || check == "is-in-service") {
    return check_serving(call);
  }
  throw not_found();
}

/// The times in a list of epoch seconds that come before `limit`, as RabbitMQ writes them.
json::array dates_before(const json::value& times, std::time_t limit) {
  json::array dates;
  for (const json::value& time : times.as_array()) {
    if (const auto seconds = time.to_number<std::time_t>(); seconds < limit) {
      dates.emplace_back(fmt::format("{:%F %T}", fmt::gmtime(seconds)));
    }
  }
  return dates;
}

http::Response check_certificates(const Call& call) {
  constexpr std::int64_t kDay = 86'400;
  constexpr std::array kUnitSeconds{kDay, 7 * kDay, 365 * kDay / 12, 365 * kDay};
  const json::object path{{"within", call["within"]}, {"unit", boost::to_lower_copy(call["unit"])}};
  const std::time_t limit =
      std::time(nullptr) +
      Fields(path).integer("within", 0, INT32_MAX) *
          kUnitSeconds.at(Fields(path).choice("unit", {"days", "weeks", "months", "years"}));

  const json::object report = asked_node_report(call);
  json::object dates;
  bool expiring = false;
  for (const char* file : {"certfile_expires_on", "cacertfile_expires_on"}) {
    dates[file] = dates_before(report.at(file), limit);
    expiring |= !dates[file].as_array().empty();
  }
  if (!expiring) {
    return health();
  }
  json::array expired;
  for (const json::value& listener : report.at("listeners").as_array()) {
    if (listener.at("protocol") == "amqp/ssl" || listener.at("protocol") == "https") {
      json::object& row = expired.emplace_back(listener).as_object();
      row["node"] = asked_node_name(call);
      row.insert(dates.begin(), dates.end());
    }
  }
  return health("Certificates expiring", {{"expired", expired}});
}

/// One field of each of the asked node's listeners.
json::array of_listeners(const Call& call, std::string_view field) {
  const json::object report = asked_node_report(call);
  json::array values;
  for (const json::value& listener : report.at("listeners").as_array()) {
    values.push_back(listener.at(field));
  }
  return values;
}

http::Response check_port(const Call& call) {
  const json::object path{{"port", call["port"]}};
  const std::int64_t port = Fields(path).integer("port", 1, UINT16_MAX);
  const json::array ports = of_listeners(call, "port");
  return std::ranges::count(ports, json::value(port)) > 0
             ? health("", {{"port", port}})
             : health("No active listener", {{"missing", port}, {"ports", ports}});
}

http::Response check_protocols(const Call& call) {
  const json::array active = of_listeners(call, "protocol");
  const json::object path{{"protocols", as_text(call["protocols"])}};
  json::array missing;
  for (const std::string& word : Fields(path).words("protocols")) {
    const bool is_amqp = word == "amqp091" || word == "amqp10";
    const json::value name = json::string(word == "amqps" ? "amqp/ssl" : is_amqp ? "amqp" : word);
    if (std::ranges::count(active, name) == 0) {
      missing.push_back(name);
    }
  }
  return missing.empty()
             ? health("", {{"protocols", active}})
             : health("No active listener", {{"missing", missing}, {"protocols", active}});
}

}  // namespace

json::array alarms_of(const Node& node) {
  const server::Resources::Figures figures = node.resources();
  const server::Membership* cluster = node.server.membership;
  json::array alarms;
  for (const auto& [raised, resource] :
       {std::pair(figures.memory_alarm, "memory"), std::pair(figures.disk_alarm, "disk"),
        std::pair(node.server.broker().store().mirror().lacks_copies(), "copies"),
        std::pair(cluster != nullptr && !cluster->status().etcd_error.empty(), "etcd")}) {
    if (raised) {
      alarms.push_back(resource_alarm(node.name, resource));
    }
  }
  return alarms;
}

Endpoints health_endpoints() {
  using enum Role;
  return {
      {"GET", "health/checks/{check}", management, check_health},
      {"GET", "health/checks/port-listener/{port}", management, check_port},
      {"GET", "health/checks/protocol-listener/{protocols}", management, check_protocols},
      {"GET", "health/checks/certificate-expiration/{within}/{unit}", management,
       check_certificates},
      {"GET", "aliveness-test/{vhost}", management, check_serving},
      {"GET", "health/checks/metadata-store/initialized", management, check_serving},
      {"GET", "health/checks/metadata-store/initialized/with-data", management, check_serving},
  };
}

}  // namespace waybill::admin
