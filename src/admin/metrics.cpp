// The broker's figures in Prometheus's text format.

#include <fmt/format.h>

#include <iterator>

#include "admin/call.h"
#include "admin/clients.h"
#include "admin/encoding.h"
#include "admin/figures.h"
#include "admin/listing.h"
#include "base/version.h"

namespace waybill::admin {
namespace {

using broker::Counters;

struct CounterMetric {
  std::string_view name;
  std::uint64_t Counters::* count;
  std::string_view help;
};

constexpr std::array<CounterMetric, 8> counter_metrics{{
    {"published_total", &Counters::published, "Messages published"},
    {"delivered_total", &Counters::delivered, "Deliveries"},
    {"redelivered_total", &Counters::redelivered, "Deliveries that were not the first"},
    {"acked_total", &Counters::acked, "Deliveries acknowledged"},
    {"duplicates_total", &Counters::duplicates, "Publishes dropped as duplicates"},
    {"expired_total", &Counters::expired, "Messages that expired"},
    {"dead_lettered_total", &Counters::dead_lettered, "Messages dead-lettered"},
    {"parked_total", &Counters::parked, "Messages that were parked"},
}};

double as_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

std::string label_value(std::string_view name) {
  std::string escaped;
  for (const char byte : as_text(name)) {
    if (byte == '\\' || byte == '"' || byte == '\n') {
      escaped += '\\';
    }
    escaped += byte == '\n' ? 'n' : byte;
  }
  return escaped;
}

class Exposition {
 public:
  /// A name that ends in "_total" is a counter, and any other a gauge.
  void begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("waybill_{}", name);
    fmt::format_to(std::back_inserter(text), "# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                   name.ends_with("_total") ? "counter" : "gauge");
  }
  void sample(std::string_view labels, auto value) {
    text.append(name_).append(labels).append(" ").append(fmt::to_string(value)).append("\n");
  }
  void single(std::string_view name, std::string_view help, auto value) {
    begin(name, help);
    sample("", value);
  }

  std::string text;

 private:
  std::string name_;
};

void expose_totals(const Call& call, Exposition& out) {
  broker::Broker& broker = call.broker();
  out.begin("build_info", "The release, as a label");
  out.sample(fmt::format("{{version=\"{}\"}}", version()), 1);
  out.single("uptime_seconds", "Since the start", as_seconds(call.uptime()));

  Backlog backlog;
  std::size_t queues = 0;
  for (const auto& [name, vhost] : broker.vhosts()) {
    backlog.add(*vhost);
    queues += vhost->queues().size();
  }
  for (const BacklogMember& member : backlog_members) {
    out.single(member.name, member.help, backlog.*member.count);
  }
  for (const CounterMetric& metric : counter_metrics) {
    out.single(metric.name, metric.help, broker.statistics().totals.*metric.count);
  }
  out.single("unroutable_total", "Publishes that reached no queue",
             broker.statistics().totals.unroutable);
  out.single("queues", "Queues", queues);
  const ClientCounts clients = count_clients(call);
  out.single("connections", "AMQP connections", clients.connections);
  out.single("channels", "AMQP channels", clients.channels);

  const broker::Lateness::Figures timers = broker.statistics().lateness.figures(broker.now());
  out.single("timers_fired_total", "Delays, waits and expiries that fired", timers.fired);
  out.single("timer_lateness_seconds_total", "How late they were, summed",
             as_seconds(timers.lateness_total));
  out.single("timer_lateness_max_seconds", "The latest of the last five to ten seconds",
             as_seconds(timers.lateness_max));

  const store::Store::Figures store = broker.store().figures();
  out.single("disk_syncs_total", "Syncs of the log", store.syncs);
  out.single("disk_written_bytes_total", "Bytes written to the log", store.bytes_written);
  const server::Resources::Figures node = call.node.resources();
  const server::Limits& limits = call.node.server.limits();
  out.single("disk_free_bytes", "Free space beside the data", node.disk_free_bytes);
  out.single("disk_free_min_bytes", "The setting disk-free-min", limits.disk_free_bytes_min);
  out.single("disk_alarm", "1 while publishers are blocked for disk", int{node.disk_alarm});
  out.single("memory_bytes", "Memory in use", node.memory_bytes);
  out.single("memory_max_bytes", "The setting memory-max", limits.memory_bytes_max);
  out.single("memory_alarm", "1 while publishers are blocked for memory", int{node.memory_alarm});
}

void expose_cluster(const server::ClusterStatus& status, Exposition& out) {
  using server::NodeStatus;
  out.single("cluster_epoch", "Grows with each new leader", status.epoch);
  out.single("cluster_min_copies", "The setting min-copies", status.min_copies);
  out.single("cluster_copies", "Nodes in sync",
             std::ranges::count(status.nodes, true, &NodeStatus::in_sync));
  out.single("cluster_etcd_reachable", "1 while the leader reaches etcd and it takes changes",
             int{status.etcd_error.empty()});
  const auto labels = [](const NodeStatus& node) {
    return fmt::format(R"({{node="{}"}})", label_value(node.name));
  };
  const auto expose = [&](std::string_view name, std::string_view help, bool NodeStatus::* flag) {
    out.begin(name, help);
    for (const NodeStatus& node : status.nodes) {
      out.sample(labels(node), int{node.*flag});
    }
  };
  expose("node_running", "1 while it runs", &NodeStatus::running);
  expose("node_leader", "1 while it leads", &NodeStatus::leader);
  expose("node_in_sync", "1 while it holds all that is confirmed", &NodeStatus::in_sync);
  out.begin("node_lag_bytes", "How much of the leader's log it has yet to sync");
  for (const NodeStatus& node : status.nodes) {
    if (node.lag_bytes) {
      out.sample(labels(node), *node.lag_bytes);
    }
  }
}

void expose_holders(broker::Kind kind, const std::vector<Snapshot>& snapshots, Exposition& out) {
  const bool of_queues = kind == broker::Kind::queue;
  std::vector<std::pair<std::string, const Snapshot*>> rows;
  for (const Snapshot* holder : in_order(snapshots)) {
    if (of_queues || holder->delayed) {
      rows.emplace_back(fmt::format(R"({{vhost="{}",{}="{}"}})", label_value(holder->vhost),
                                    name_of(kind), label_value(holder->declaration.name)),
                        holder);
    }
  }
  const auto expose = [&](const auto& metric, auto part) {
    out.begin(fmt::format("{}_{}", name_of(kind), metric.name), metric.help);
    for (const auto& [labels, holder] : rows) {
      out.sample(labels, (holder->*part).*metric.count);
    }
  };
  for (const BacklogMember& member : backlog_members) {
    if (of_queues || member.count == &Backlog::scheduled || member.count == &Backlog::parked) {
      expose(member, &Snapshot::backlog);
    }
  }
  for (const CounterMetric& metric : counter_metrics) {
    if (of_queues) {
      expose(metric, &Snapshot::counters);
    }
  }
}

http::Response show_metrics(const Call& call) {
  const bool per_queue = Fields(query_of(call.request)).flag("per_queue", true);
  Exposition out;
  std::vector<Snapshot> queues;
  std::vector<Snapshot> exchanges;
  call.core.look([&] {
    expose_totals(call, out);
    if (const server::Membership* cluster = call.node.server.membership) {
      expose_cluster(cluster->status(), out);
    }
    std::vector<broker::Vhost*> vhosts;
    for (const auto& [name, vhost] : call.broker().vhosts()) {
      vhosts.push_back(vhost.get());
    }
    if (per_queue) {
      queues = snapshots_of(vhosts, broker::Kind::queue);
      exchanges = snapshots_of(vhosts, broker::Kind::exchange);
    }
  });
  if (per_queue) {
    expose_holders(broker::Kind::queue, queues, out);
    expose_holders(broker::Kind::exchange, exchanges, out);
  }
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = std::move(out.text)};
}

}  // namespace

Routes metrics_routes() { return {{"GET", "metrics", Role::monitoring, show_metrics}}; }

}  // namespace waybill::admin
