#include "admin/rabbitmq_metrics.h"

#include "admin/exposition.h"
#include "admin/metrics.h"
#include "admin/node_reports.h"
#include "admin/object_metrics.h"
#include "base/version.h"

namespace waybill::admin {
namespace {

/// A copy of what a node has counted. On a follower, all but `used` are 0.
struct NodeTotals {
  std::string cluster_name;
  server::Resources::Figures used;
  broker::Counters messages;
  std::uint64_t resends = 0;
  std::uint64_t targets_reached = 0;
  broker::BodySizes body_sizes;
  broker::QueueChurn queues;
  server::Connections::Churn clients;
  std::uint64_t connections_closed = 0;
  session::LinkTotals links;
  std::uint64_t syncs = 0;
  std::uint64_t peers_down = 0;
};

/// On the core.
NodeTotals totals_of(const Call& call) {
  server::Server& server = call.node.server;
  const broker::Statistics& counted = call.broker().statistics();
  const server::Connections::Churn& clients = server.connections().churn();
  NodeTotals totals{server.sessions().cluster_name(),
                    call.node.resources(),
                    counted.totals,
                    counted.resends,
                    counted.targets_reached,
                    counted.body_sizes,
                    counted.queue_churn,
                    clients,
                    clients.connections_opened - server.connections().all().size(),
                    server.sessions().totals(),
                    call.broker().store().figures().syncs};
  if (server.membership != nullptr) {
    // The dashboard groups nodes by it, and this is the name that followers know too.
    totals.cluster_name = server.limits().cluster_name;
    for (const auto& node : server.membership->status().nodes) totals.peers_down += !node.running;
  }
  return totals;
}

struct NodeSeries {
  std::string_view name;
  std::string_view help;
  std::uint64_t value = 0;
};

void expose_identity(const Node& node, const NodeTotals& totals, const Scrape& scrape,
                     Exposition& out) {
  out.begin("build_info", "The release of RabbitMQ that clients are told, and Waybill's");
  out.sample(fmt::format(R"({{rabbitmq_version="{}",waybill_version="{}"}})",
                         session::kRabbitMqVersion, version()),
             1);
  out.begin("identity_info", "The node and its cluster");
  out.sample(
      fmt::format(R"({{rabbitmq_node="{}",rabbitmq_cluster="{}",rabbitmq_endpoint="{}"}})",
                  label_value(node.name), label_value(totals.cluster_name), scrape.endpoint()),
      1);
}

std::string node_families(const Node& node, const NodeTotals& totals, const Scrape& scrape) {
  Exposition out(scrape.prefix());
  const auto expose = [&](std::string_view family, std::initializer_list<NodeSeries> all) {
    if (!scrape.wants_family(family)) return;
    for (const auto& [name, help, value] : all) out.single(name, help, value);
  };
  const json::object figures = own_report(node, totals.used, 0).at("figures").as_object();
  const auto figure = [&figures](std::string_view name) {
    const json::value* value = figures.if_contains(name);
    return value != nullptr ? value->to_number<std::uint64_t>() : 0;
  };
  expose("connection_churn_metrics",
         {{"connections_opened_total", "Connections opened", totals.clients.connections_opened},
          {"connections_closed_total", "Connections closed", totals.connections_closed},
          {"channels_opened_total", "Channels opened", totals.clients.channels_opened},
          {"channels_closed_total", "Channels closed", totals.clients.channels_closed},
          {"queues_declared_total", "Declares of queues", totals.queues.declared},
          {"queues_created_total", "Queues created", totals.queues.created},
          {"queues_deleted_total", "Queues deleted", totals.queues.deleted}});
  expose("node_coarse_metrics",
         {{"process_open_fds", "Open files and sockets", figure("fd_used")},
          {"process_resident_memory_bytes", "Memory in use", figure("mem_used")},
          {"disk_space_available_bytes", "Free space beside the data", figure("disk_free")}});
  expose("node_metrics",
         {{"process_max_fds", "The limit on open files and sockets", figure("fd_total")},
          {"resident_memory_limit_bytes", "The setting memory-max", figure("mem_limit")},
          {"disk_space_available_limit_bytes", "The setting disk-free-min",
           figure("disk_free_limit")}});
  if (scrape.wants_family("node_metrics")) {
    // The dashboard's table of nodes has a row only for one with this series.
    out.single("erlang_uptime_seconds", "Since the process started",
               static_cast<double>(figure("uptime")) / 1000);
  }
  expose("node_persister_metrics",
         {{"io_read_bytes_total", "Bytes read from devices", figure("io_read_bytes")},
          {"io_write_bytes_total", "Bytes written to devices", figure("io_write_bytes")},
          {"io_sync_ops_total", "Syncs of the log while it has led", totals.syncs}});
  return out.take();
}

void expose_messages(const NodeTotals& totals, std::uint64_t consumers, Exposition& out) {
  const broker::Counters& counted = totals.messages;
  const session::LinkTotals& links = totals.links;
  const std::initializer_list<NodeSeries> all{
      {"publishers", "Channels that have published", links.publishers},
      {"consumers", "Consumers", consumers},
      {"messages_received_total", "Publishes", counted.published + totals.resends},
      {"messages_received_confirm_total", "Publishes that want a confirm", links.to_confirm},
      {"messages_confirmed_total", "Publishes confirmed", links.confirmed},
      {"messages_routed_total", "Publishes, once for each queue reached", totals.targets_reached},
      {"messages_unroutable_dropped_total", "Unroutable and not mandatory", links.dropped},
      {"messages_unroutable_returned_total", "Unroutable and mandatory", links.returned},
      {"messages_delivered_total", "Deliveries", counted.delivered},
      {"messages_delivered_consume_manual_ack_total", "To consumers that ack", counted.pushed},
      {"messages_delivered_consume_auto_ack_total", "To other consumers", counted.pushed_no_ack},
      {"messages_delivered_get_manual_ack_total", "To gets that ack", counted.got},
      {"messages_delivered_get_auto_ack_total", "To other gets", counted.got_no_ack},
      {"messages_get_empty_total", "Gets that found nothing", links.got_nothing},
      {"messages_redelivered_total", "Deliveries that were not the first", counted.redelivered},
      {"messages_acknowledged_total", "Deliveries acknowledged", counted.acked}};
  for (const auto& [name, help, value] : all) {
    out.begin(fmt::format("global_{}", name), help);
    out.sample(R"({protocol="amqp091"})", value);
  }
}

void expose_sizes(const broker::BodySizes& sizes, Exposition& out) {
  out.begin("message_size_bytes", "The sizes of published bodies", "histogram");
  std::uint64_t count = 0;
  for (std::size_t at = 0; at < sizes.counts.size(); ++at) {
    const auto& bounds = broker::BodySizes::kBounds;
    const std::string bound = at < bounds.size() ? std::to_string(bounds[at]) : "+Inf";
    count += sizes.counts[at];
    out.sample(fmt::format(R"(_bucket{{protocol="amqp091",le="{}"}})", bound), count);
  }
  out.sample(R"(_count{protocol="amqp091"})", count);
  out.sample(R"(_sum{protocol="amqp091"})", sizes.total_bytes);
}

Writer node_metrics(const Node& node, const NodeTotals& totals, const Scrape& scrape,
                    const ObjectMetrics& objects) {
  Exposition out("rabbitmq_");
  expose_identity(node, totals, scrape, out);
  if (scrape.detail() != Scrape::Detail::detailed) {
    out.single("connections", "Open connections", objects.connections);
    out.single("channels", "Open channels", objects.channels);
    out.single("consumers", "Consumers", objects.consumers);
    out.single("queues", "Queues", objects.queues);
    out.single("alarms_memory_used_watermark", "1 while memory is short",
               int{totals.used.memory_alarm});
    out.single("alarms_free_disk_space_watermark", "1 while disk is short",
               int{totals.used.disk_alarm});
    out.single("unreachable_cluster_peers_count", "Nodes that are down, as the leader counts them",
               totals.peers_down);
    expose_messages(totals, objects.consumers, out);
    expose_sizes(totals.body_sizes, out);
  }
  return in_sequence({literal(out.take() + node_families(node, totals, scrape)), objects.writer});
}

}  // namespace

http::Response scrape_broker(const Call& call) {
  const Scrape scrape(call.request);
  // These keep every object's figures until they are read, and anyone may ask for them.
  const Ledger& ledger = call.node.server.ledger();
  if (scrape.detail() != Scrape::Detail::aggregated &&
      ledger.used(Account::http) > ledger.limit(Account::http) / 4) {
    throw call.memory.refusal(0);
  }
  const ObjectMetrics objects = object_metrics(&call, scrape);
  NodeTotals totals;
  call.core.look([&] { totals = totals_of(call); });
  std::vector<Writer> parts{node_metrics(call.node, totals, scrape, objects)};
  if (scrape.detail() != Scrape::Detail::detailed) {
    parts.push_back(waybill_metrics(call, scrape.detail() == Scrape::Detail::per_object));
  }
  return metrics_response(in_sequence(std::move(parts)));
}

http::Response scrape_follower(const Node& node, const server::Resources::Figures& used,
                               const http::Request& request) {
  const Scrape scrape(request);
  return metrics_response(node_metrics(node, {node.server.limits().cluster_name, used}, scrape,
                                       object_metrics(nullptr, scrape)));
}

}  // namespace waybill::admin
