// The broker as a whole.

#include "admin/call.h"
#include "admin/clients.h"
#include "admin/encoding.h"
#include "admin/figures.h"
#include "admin/health.h"
#include "admin/rates.h"
#include "admin/walks.h"
#include "base/version.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kRequeueLoopsMax = 20;

double as_ms(Duration span) { return std::chrono::duration<double, std::milli>(span).count(); }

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
  const auto& queues = server.broker().statistics().queue_churn;
  return {{"connection_created", clients.churn().connections_opened},
          {"connection_closed", clients.churn().connections_opened - clients.all().size()},
          {"channel_created", clients.churn().channels_opened},
          {"channel_closed", clients.churn().channels_closed},
          {"queue_declared", queues.declared},
          {"queue_created", queues.created},
          {"queue_deleted", queues.deleted}};
}

/// Sums over the vhosts that the user sees, or over all for one who monitors.
struct Totals {
  /// Not inside work for the core.
  explicit Totals(const Call& call) : clients(count_clients(call)) {
    visit_all(call, holders_of(call, Reach::monitored, std::nullopt),
              [&](const broker::Holder& holder) { add(call, holder); });
  }

  void add(const Call& call, const broker::Holder& holder) {
    backlog.add(holder);
    if (holder.kind() == broker::Kind::exchange) {
      ++exchanges;
      return;
    }
    ++queues;
    call.broker().meter().add(3 * cost::kLookUp);
    add_rated(counters, holder.counters());
    trend += call.broker().statistics().activity.trend_of(holder);
    const broker::RequeueLoop* loop = static_cast<const broker::Queue&>(holder).requeue_loop();
    if (loop != nullptr && loops.size() < kRequeueLoopsMax && call.sees(holder.vhost().name())) {
      const auto id = loop->message_id ? json::string(as_text(*loop->message_id)) : json::value();
      loops.push_back(json::object{{"vhost", holder.vhost().name()},
                                   {"queue", as_text(holder.name())},
                                   {"message_id", id},
                                   {"returns", loop->returns}});
    }
  }

  Backlog backlog;
  broker::Counters counters;
  broker::Trend trend;
  ClientCounts clients;
  std::uint64_t queues = 0;
  std::uint64_t exchanges = 0;
  json::array loops;
};

void add_figures(const Call& call, Totals& totals, json::object& overview) {
  if (call.has(Role::monitoring)) {
    totals.counters = call.broker().statistics().totals;
    totals.trend.gained = call.broker().statistics().activity.trend_of_totals().gained;
  }
  const RateSpan span = call.broker().statistics().activity.span();
  overview["message_stats"] =
      message_stats(broker::Kind::queue, totals.counters, totals.trend, span);
  overview["object_totals"] = json::object{{"connections", totals.clients.connections},
                                           {"channels", totals.clients.channels},
                                           {"consumers", totals.backlog.consumers},
                                           {"queues", totals.queues},
                                           {"exchanges", totals.exchanges}};
  const Backlog& backlog = totals.backlog;
  json::object& held = overview["queue_totals"].emplace_object();
  add_depths(held, backlog, totals.trend, span);
  held["messages_scheduled"] = backlog.scheduled;
  held["messages_parked"] = backlog.parked;
  overview["requeue_loops"] = totals.loops;
  const broker::Lateness::Figures timers =
      call.broker().statistics().lateness.figures(call.broker().now());
  overview["timers"] = json::object{{"fired", timers.fired},
                                    {"lateness_total_ms", as_ms(timers.lateness_total)},
                                    {"lateness_max_ms", as_ms(timers.lateness_max)}};
}

http::Response show_overview(const Call& call) {
  json::object overview{{"product_name", "Waybill"},
                        {"product_version", version()},
                        {"waybill_version", version()},
                        {"rabbitmq_version", session::kRabbitMqVersion},
                        {"management_version", session::kRabbitMqVersion},
                        {"cluster_name", call.node.server.limits().cluster_name},
                        {"node", call.node.name},
                        {"rates_mode", "basic"},
                        {"disable_stats", false},
                        {"enable_queue_totals", false},
                        {"default_queue_type", "classic"},
                        // Clients that decode into fixed types need these, which mean nothing here.
                        {"erlang_version", ""},
                        {"erlang_full_version", ""},
                        {"statistics_db_event_queue", 0}};
  json::array& types = overview["exchange_types"].emplace_array();
  for (const char* name : {"direct", "fanout", "headers", "topic", "x-delayed-message"}) {
    types.push_back(json::object{{"name", name}, {"description", name}, {"enabled", true}});
  }
  Totals totals(call);
  call.core.look([&] {
    overview["now"] = epoch_ms(call.broker().now());
    overview["alarms"] = alarms_of(call.node);
    overview["listeners"] = listeners_of(call.node);
    overview["churn_rates"] = churn_of(call.node.server);
    add_figures(call, totals, overview);
  });
  return json_response(std::move(overview));
}

http::Response show_cluster_name(const Call& call) {
  return json_response(json::object{{"name", call.node.server.limits().cluster_name}});
}

}  // namespace

Endpoints overview_endpoints() {
  using enum Role;
  return {
      {"GET", "overview", management, show_overview},
      {"GET", "cluster-name", management, show_cluster_name},
  };
}

}  // namespace waybill::admin
