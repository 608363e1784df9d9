// RabbitMQ's health checks.

#include "admin/health.h"

#include <algorithm>

#include "admin/encoding.h"

namespace waybill::admin {
namespace {

std::vector<Listener> current_listeners(const Call& call) {
  std::vector<Listener> listeners;
  call.core.look([&] { listeners = call.node.listeners; });
  return listeners;
}

http::Response health(std::string_view failure = "", json::object details = {}) {
  details["status"] = failure.empty() ? "ok" : "failed";
  if (!failure.empty()) {
    details["reason"] = failure;
  }
  return json_response(std::move(details), failure.empty() ? 200 : 503);
}

http::Response check_health(const Call& call) {
  const std::string& check = call["check"];
  json::array alarms;
  call.core.look([&] { alarms = alarms_of(call.node); });
  if (check == "alarms" || check == "local-alarms") {
    return alarms.empty() ? health() : health("There are alarms in effect", {{"alarms", alarms}});
  }
  // These hold whenever the broker answers.
  for (const char* name : {"virtual-hosts", "is-in-service", "ready-to-serve-clients",
                           "node-is-quorum-critical", "below-node-connection-limit"}) {
    if (check == name) {
      return health();
    }
  }
  throw not_found();
}

http::Response check_port(const Call& call) {
  const json::object path{{"port", call["port"]}};
  const std::int64_t port = Fields(path).integer("port", 1, UINT16_MAX);
  json::array ports;
  for (const Listener& listener : current_listeners(call)) {
    ports.push_back(listener.address.port);
  }
  return std::ranges::count(ports, json::value(port)) > 0
             ? health("", {{"port", port}})
             : health("No active listener", {{"missing", port}, {"ports", ports}});
}

http::Response check_protocols(const Call& call) {
  json::array active;
  for (const Listener& listener : current_listeners(call)) {
    active.emplace_back(listener.protocol);
  }
  const json::object path{{"protocols", as_text(call["protocols"])}};
  json::array missing;
  for (const std::string& word : Fields(path).words("protocols")) {
    const json::value name = json::string(word == "amqps"     ? "amqp/ssl"
                                          : word == "amqp091" ? "amqp"
                                                              : word);
    if (std::ranges::count(active, name) == 0) {
      missing.push_back(name);
    }
  }
  return missing.empty()
             ? health("", {{"protocols", active}})
             : health("No active listener", {{"missing", missing}, {"protocols", active}});
}

http::Response check_vhost(const Call& call) {
  call.core.look([&] { std::ignore = call.vhost(); });
  return health();
}

}  // namespace

json::array alarms_of(const Node& node) {
  const server::Resources::Figures figures = node.resources();
  json::array alarms;
  for (const auto& [raised, resource] :
       {std::pair(figures.memory_alarm, "memory"), std::pair(figures.disk_alarm, "disk"),
        std::pair(node.server.broker().store().lacks_mirrors, "copies")}) {
    if (raised) {
      alarms.push_back(json::object{{"node", node.name}, {"resource", resource}});
    }
  }
  return alarms;
}

Routes health_routes() {
  using enum Role;
  return {
      {"GET", "health/checks/{check}", management, check_health},
      {"GET", "health/checks/port-listener/{port}", management, check_port},
      {"GET", "health/checks/protocol-listener/{protocols}", management, check_protocols},
      {"GET", "aliveness-test/{vhost}", management, check_vhost},
  };
}

}  // namespace waybill::admin
