// The broker as a whole: its overview and health.

#include <algorithm>

#include "admin/call.h"
#include "admin/clients.h"
#include "admin/encoding.h"
#include "admin/figures.h"
#include "base/version.h"

namespace waybill::admin {
namespace {

constexpr std::size_t requeue_loops_max = 20;

double as_ms(Duration span) { return std::chrono::duration<double, std::milli>(span).count(); }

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

json::array listeners_of(const Node& node) {
  json::array rows;
  for (const auto& [protocol, address] : node.listeners) {
    rows.push_back(json::object{{"node", node.name},
                                {"protocol", protocol},
                                {"ip_address", address.host},
                                {"port", address.port}});
  }
  return rows;
}

json::object churn_of(server::Server& server) {
  const server::Connections& clients = server.connections();
  const auto& queues = server.broker().queue_churn;
  return {{"connection_created", clients.churn.connections_opened},
          {"connection_closed", clients.churn.connections_opened - clients.all().size()},
          {"channel_created", clients.churn.channels_opened},
          {"channel_closed", clients.churn.channels_closed},
          {"queue_declared", queues.declared},
          {"queue_created", queues.created},
          {"queue_deleted", queues.deleted}};
}

/// Sums over the vhosts that the user sees, or over all for one who monitors.
struct Totals {
  explicit Totals(const Call& call) {
    const bool of_all = call.has(Role::monitoring);
    for (const auto& [name, vhost] : call.broker().vhosts()) {
      if (of_all || call.sees(name)) {
        add(*vhost, call.sees(name));
      }
    }
    if (of_all) {
      counters = call.broker().totals();
    }
    clients = count_clients(call);
  }

  void add(const broker::Vhost& vhost, bool with_names) {
    queues += vhost.queues().size();
    exchanges += vhost.exchanges().size();
    backlog.add(vhost);
    for (const auto& [name, queue] : vhost.queues()) {
      counters.published += queue->counters().published;
      counters.delivered += queue->counters().delivered;
      counters.redelivered += queue->counters().redelivered;
      counters.acked += queue->counters().acked;
      const broker::RequeueLoop* loop = queue->requeue_loop();
      if (loop != nullptr && with_names && loops.size() < requeue_loops_max) {
        const auto id = loop->message_id ? json::string(as_text(*loop->message_id)) : json::value();
        loops.push_back(json::object{{"vhost", vhost.name()},
                                     {"queue", as_text(name)},
                                     {"message_id", id},
                                     {"returns", loop->returns}});
      }
    }
  }

  Backlog backlog;
  broker::Counters counters;
  ClientCounts clients;
  std::uint64_t queues = 0;
  std::uint64_t exchanges = 0;
  json::array loops;
};

void add_figures(const Call& call, json::object& overview) {
  const Totals totals(call);
  const broker::ObjectId view =
      call.has(Role::monitoring) ? 0 : std::hash<std::string>()(call.user.name);
  overview["message_stats"] = call.rates.stats(view, call.uptime(), totals.counters);
  overview["object_totals"] = json::object{{"connections", totals.clients.connections},
                                           {"channels", totals.clients.channels},
                                           {"consumers", totals.backlog.consumers},
                                           {"queues", totals.queues},
                                           {"exchanges", totals.exchanges}};
  const Backlog& backlog = totals.backlog;
  json::object& held =
      (overview["queue_totals"] = call.rates.stats(~view, call.uptime(),
                                                   {{"messages", backlog.messages},
                                                    {"messages_ready", backlog.ready},
                                                    {"messages_unacknowledged", backlog.unacked}}))
          .as_object();
  held["messages_scheduled"] = backlog.scheduled;
  held["messages_parked"] = backlog.parked;
  overview["requeue_loops"] = totals.loops;
  const broker::Timers::Figures timers = call.broker().timers().figures();
  overview["timers"] = json::object{{"fired", timers.fired},
                                    {"lateness_total_ms", as_ms(timers.lateness_total)},
                                    {"lateness_max_ms", as_ms(timers.lateness_max)}};
}

http::Response show_overview(const Call& call) {
  json::object overview{{"product_name", "Waybill"},
                        {"product_version", version()},
                        {"waybill_version", version()},
                        {"rabbitmq_version", rabbitmq_version},
                        {"management_version", rabbitmq_version},
                        {"cluster_name", call.node.server.limits().cluster_name},
                        {"node", call.node.name},
                        {"rates_mode", "basic"},
                        {"default_queue_type", "classic"},
                        // Clients that decode into fixed types need these, which mean nothing here.
                        {"erlang_version", ""},
                        {"erlang_full_version", ""},
                        {"statistics_db_event_queue", 0}};
  json::array& types = overview["exchange_types"].emplace_array();
  for (const char* name : {"direct", "fanout", "headers", "topic", "x-delayed-message"}) {
    types.push_back(json::object{{"name", name}, {"description", name}, {"enabled", true}});
  }
  call.core.look([&] {
    overview["now"] = epoch_ms(call.broker().now());
    overview["alarms"] = alarms_of(call.node);
    overview["listeners"] = listeners_of(call.node);
    overview["churn_rates"] = churn_of(call.node.server);
    add_figures(call, overview);
  });
  return json_response(std::move(overview));
}

http::Response show_cluster_name(const Call& call) {
  return json_response(json::object{{"name", call.node.server.limits().cluster_name}});
}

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

/// Scripts that walk everything ask for these, of which Waybill has none.
http::Response list_nothing(const Call& call) { return list_response(call, json::array()); }

}  // namespace

Routes overview_routes() {
  using enum Role;
  return {
      {"GET", "overview", management, show_overview},
      {"GET", "cluster-name", management, show_cluster_name},
      {"GET", "health/checks/{check}", management, check_health},
      {"GET", "health/checks/port-listener/{port}", management, check_port},
      {"GET", "health/checks/protocol-listener/{protocols}", management, check_protocols},
      {"GET", "aliveness-test/{vhost}", management, check_vhost},
      {"GET", "parameters", management, list_nothing},
      {"GET", "global-parameters", management, list_nothing},
      {"GET", "operator-policies", management, list_nothing},
      {"GET", "vhost-limits", management, list_nothing},
      {"GET", "vhost-limits/{vhost}", management, list_nothing},
      {"GET", "operator-policies/{vhost}", management, list_nothing},
      {"GET", "parameters/{component}", management, list_nothing},
      {"GET", "deprecated-features", management, list_nothing},
      {"GET", "deprecated-features/used", management, list_nothing},
      {"GET", "user-limits", management, list_nothing},
      {"GET", "feature-flags", management, list_nothing},
  };
}

}  // namespace waybill::admin
