// The broker as a whole.

#include "admin/call.h"
#include "admin/clients.h"
#include "admin/components.h"
#include "admin/encoding.h"
#include "admin/figures.h"
#include "admin/health.h"
#include "admin/rates.h"
#include "admin/walks.h"
#include "base/version.h"
#include "broker/cluster_name.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kRequeueLoopsMax = 20;
constexpr std::size_t kHistoriesPerBatch = 16;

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

bool covers_all(const Call& call) {
  return call.has(Role::monitoring) && call.variable("vhost") == nullptr;
}

/// Sums over the path's vhost, those that the user sees, or all for one who monitors.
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
    rated.now += broker::Reading::of(holder);
    rated.trend += call.broker().sampler().trend_of(holder);
    const broker::RequeueLoop* loop = static_cast<const broker::Queue&>(holder).requeue_loop();
    if (loop != nullptr && loops.size() < kRequeueLoopsMax && call.sees(holder.vhost().name())) {
      json::object& found = loops.emplace_back(to_json(*loop)).get_object();
      found["vhost"] = holder.vhost().name();
      found["queue"] = as_text(holder.name());
    }
  }

  Backlog backlog;
  Rated rated;
  ClientCounts clients;
  std::uint64_t queues = 0;
  std::uint64_t exchanges = 0;
  json::array loops;
};

/// Of the same vhosts as `Totals`. Not inside work for the core.
Sampled sample_totals(const Call& call, const SampleQuery& query) {
  if (!query.any()) return {query, {}};
  SampledPeriod period;
  std::vector<broker::History> batch;
  call.core.look([&] {
    period = SampledPeriod::until(call.broker(), call.broker().sampler().summed_until());
    if (covers_all(call)) batch.push_back(call.broker().sampler().history_of_totals());
  });
  Sampled sampled(query, period);
  const auto walk = in_vhosts<broker::Vhost>(call, Reach::seen,
                                             [](const broker::Vhost& vhost, const auto& visit) {
                                               visit(vhost);
                                               return false;
                                             });
  const Visit<broker::Vhost> copy = [&](const broker::Vhost& vhost) {
    batch.push_back(call.broker().sampler().history_of(vhost));
    call.broker().meter().add(cost::bytes(batch.back().changes.bytes()));
  };
  for (bool more = !covers_all(call); more || !batch.empty(); batch.clear()) {
    if (more) {
      call.core.look_in_steps(
          [&] { return (more = walk(copy)) && batch.size() < kHistoriesPerBatch; });
    }
    for (const broker::History& history : batch) sampled.add(history);
  }
  return sampled;
}

/// On the core.
void finish_rates(const Call& call, Rated& rated) {
  const broker::Sampler& sampler = call.broker().sampler();
  rated.span = sampler.span();
  if (!covers_all(call)) return;
  rated.now = rated.now.lengths() + broker::Reading::of(call.broker().statistics().totals);
  rated.trend = rated.trend.lengths() + sampler.trend_of_totals();
}

void add_figures(const Totals& totals, const Sampled& sampled, json::object& overview) {
  overview["message_stats"] = message_stats(broker::Kind::queue, totals.rated, sampled.rates);
  overview["object_totals"] = json::object{{"connections", totals.clients.connections},
                                           {"channels", totals.clients.channels},
                                           {"consumers", totals.backlog.consumers},
                                           {"queues", totals.queues},
                                           {"exchanges", totals.exchanges}};
  const Backlog& backlog = totals.backlog;
  json::object& held = overview["queue_totals"].emplace_object();
  add_depths(held, totals.rated, sampled.lengths);
  held["messages_scheduled"] = backlog.scheduled;
  held["messages_parked"] = backlog.parked;
  held["groups_held"] = backlog.groups_held;
  held["queues_paused"] = backlog.paused;
  held["queues_tripped"] = backlog.tripped;
  overview["requeue_loops"] = totals.loops;
}

json::object timers_of(broker::Broker& broker) {
  const broker::Lateness::Figures timers = broker.statistics().lateness.figures(broker.now());
  return {{"fired", timers.fired},
          {"lateness_total_ms", as_ms(timers.lateness_total)},
          {"lateness_max_ms", as_ms(timers.lateness_max)}};
}

http::Response show_overview(const Call& call) {
  json::object overview{{"product_name", "Waybill"},
                        {"product_version", version()},
                        {"waybill_version", version()},
                        {"rabbitmq_version", session::kRabbitMqVersion},
                        {"management_version", session::kRabbitMqVersion},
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
  for (const char* name : {"direct", "fanout", "headers", "topic", "x-consistent-hash",
                           "x-delayed-message", "x-local-random", "x-modulus-hash", "x-random"}) {
    types.push_back(json::object{{"name", name}, {"description", name}, {"enabled", true}});
  }
  const SampleQuery query = SampleQuery::of(call);
  Totals totals(call);
  const Sampled sampled = sample_totals(call, query);
  call.core.look([&] {
    overview["cluster_name"] = call.node.server.sessions().cluster_name();
    const auto tags = call.broker().parameters().find(broker::kGlobalComponent, "cluster_tags");
    overview["cluster_tags"] = tags ? value_of(*tags) : json::array();
    overview["now"] = epoch_ms(call.broker().now());
    overview["alarms"] = alarms_of(call.node);
    overview["listeners"] = listeners_of(call.node);
    overview["churn_rates"] = churn_of(call.node.server);
    overview["timers"] = timers_of(call.broker());
    finish_rates(call, totals.rated);
  });
  add_figures(totals, sampled, overview);
  return json_response(std::move(overview));
}

/// For asking often: unlike the overview, it looks at no queue.
http::Response show_status(const Call& call) {
  std::uint64_t queues = 0;
  const auto count = [&queues](const broker::Vhost& vhost, const auto& /*visit*/) {
    queues += vhost.queues().size();
    return false;
  };
  visit_all(call, in_vhosts<broker::Vhost>(call, Reach::monitored, count), nullptr);
  json::object status{{"queues", queues}};
  call.core.look([&] {
    status["now"] = epoch_ms(call.broker().now());
    status["alarms"] = alarms_of(call.node);
  });
  return json_response(status);
}

http::Response show_version(const Call& /*call*/) {
  return json_response(json::value(session::kRabbitMqVersion));
}

}  // namespace

Endpoints overview_endpoints() {
  using enum Role;
  return {
      {"GET", "overview", management, show_overview},
      {"GET", "overview/{vhost}", management, show_overview},
      {"GET", "status", management, show_status},
      {"GET", "version", management, show_version},
  };
}

}  // namespace waybill::admin
