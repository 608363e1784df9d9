#include "admin/metrics.h"

#include <fmt/format.h>

#include <deque>
#include <memory>

#include "admin/call.h"
#include "admin/clients.h"
#include "admin/exposition.h"
#include "admin/figures.h"
#include "admin/links.h"
#include "admin/listing.h"
#include "base/version.h"

namespace waybill::admin {
namespace {

using broker::Counters;

constexpr std::string_view kOwnPrefix = "waybill_";

struct CounterMetric {
  std::string_view name;
  std::uint64_t Counters::* count;
  std::string_view help;
};

constexpr std::array<CounterMetric, 11> kCounterMetrics{{
    {"published_total", &Counters::published, "Messages published"},
    {"delivered_total", &Counters::delivered, "Deliveries"},
    {"redelivered_total", &Counters::redelivered, "Deliveries that were not the first"},
    {"acked_total", &Counters::acked, "Deliveries acknowledged"},
    {"duplicates_total", &Counters::duplicates, "Publishes dropped as duplicates"},
    {"expired_total", &Counters::expired, "Messages that expired"},
    {"dead_lettered_total", &Counters::dead_lettered, "Messages dead-lettered"},
    {"recurring_runs_total", &Counters::runs, "Runs of recurring messages"},
    {"recurring_runs_skipped_total", &Counters::runs_skipped, "Runs that a full queue refused"},
    {"parked_total", &Counters::parked, "Messages that were parked"},
    {"damaged_total", &Counters::damaged, "Messages that were parked because they were damaged"},
}};

struct DamageMetric {
  std::string_view name;
  std::uint64_t store::DamageFigures::* count;
  std::string_view help;
};

constexpr std::array<DamageMetric, 3> kDamageMetrics{{
    {"checked_bytes_total", &store::DamageFigures::bytes_checked, "Bytes checked for damage"},
    {"damage_found_total", &store::DamageFigures::found, "Damaged places found in its files"},
    {"damage_mended_total", &store::DamageFigures::mended, "Those of them that were put right"},
}};

double as_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

/// The figures of one queue or delayed exchange. The format wants all samples of a metric together,
/// so every holder's are kept until the last metric has been written.
struct HolderSamples {
  std::string labels;
  std::array<std::uint64_t, kBacklogMembers.size()> backlog{};
  std::array<std::uint64_t, kCounterMetrics.size()> counters{};
  Duration oldest_ready_age{};
};

struct AgeMetric {
  std::string_view name;
  std::string_view help;
};

constexpr AgeMetric kOldestReadyMetric{"oldest_ready_age_seconds",
                                       "How long the oldest ready message has been ready"};

Duration oldest_ready_age(const broker::Holder& holder) {
  // What a stream keeps is not waiting for anyone.
  if (holder.kind() != broker::Kind::queue || holder.settings().stream) return {};
  const WallTime now = holder.broker().now();
  const auto since = broker::oldest_ready(static_cast<const broker::Queue&>(holder)).since;
  return now - std::min(since.value_or(now), now);
}

/// What one walk over all queues and exchanges has found.
struct Census {
  /// On the core.
  void add(const Call& call, const broker::Holder& holder, bool with_samples) {
    backlog.add(holder);
    const bool is_queue = holder.kind() == broker::Kind::queue;
    queue_count += is_queue ? 1 : 0;
    const Duration age = oldest_ready_age(holder);
    oldest_ready_age_max = std::max(oldest_ready_age_max, age);
    if (!with_samples || (!is_queue && !static_cast<const broker::Exchange&>(holder).delayed())) {
      return;
    }
    HolderSamples& samples = (is_queue ? queues : exchanges).emplace_back();
    samples.labels = fmt::format(R"({{vhost="{}",{}="{}"}})", label_value(holder.vhost().name()),
                                 name_of(holder.kind()), label_value(holder.name()));
    samples.oldest_ready_age = age;
    Backlog own;
    own.add(holder);
    std::ranges::transform(kBacklogMembers, samples.backlog.begin(),
                           [&](const BacklogMember& member) { return own.*member.count; });
    std::ranges::transform(kCounterMetrics, samples.counters.begin(),
                           [&](const auto& metric) { return holder.counters().*metric.count; });
    bytes += sizeof(samples) + (2 * samples.labels.size());
    call.broker().meter().add(cost::kMove + (cost::kRowScan * samples.labels.size()));
  }

  Backlog backlog;
  std::uint64_t queue_count = 0;
  Duration oldest_ready_age_max{};
  ClientCounts clients;
  std::deque<HolderSamples> queues;
  std::deque<HolderSamples> exchanges;
  std::uint64_t bytes = 0;  ///< Of the samples.
};

Census take_census(const Call& call, bool with_samples) {
  Census census{.clients = count_clients(call)};
  const Walk<broker::Holder> walk = holders_of(call, Reach::monitored, std::nullopt);
  const Visit<broker::Holder> add = [&](const auto& one) { census.add(call, one, with_samples); };
  visit_and_charge(call, walk, add, [&] { return census.bytes; });
  return census;
}

void expose_totals(const Call& call, const Census& census, Exposition& out) {
  broker::Broker& broker = call.broker();
  out.begin("build_info", "The release, as a label");
  out.sample(fmt::format("{{version=\"{}\"}}", version()), 1);
  out.single("uptime_seconds", "Since the start", as_seconds(call.uptime()));

  for (const BacklogMember& member : kBacklogMembers) {
    out.single(member.name, member.help, census.backlog.*member.count);
  }
  for (const CounterMetric& metric : kCounterMetrics) {
    out.single(metric.name, metric.help, broker.statistics().totals.*metric.count);
  }
  out.single(kOldestReadyMetric.name, kOldestReadyMetric.help,
             as_seconds(census.oldest_ready_age_max));
  out.single("unroutable_total", "Publishes that reached no queue",
             broker.statistics().totals.unroutable);
  out.single("queues", "Queues", census.queue_count);
  out.single("connections", "AMQP connections", census.clients.connections);
  out.single("channels", "AMQP channels", census.clients.channels);
  out.single("amqp10_connections", "Those connections that speak AMQP 1.0",
             census.clients.amqp10_connections);
  out.single("amqp10_sessions", "Their sessions, which count as channels too",
             census.clients.amqp10_sessions);
  out.single("amqp10_links", "The links of those sessions", census.clients.amqp10_links);

  const broker::Lateness::Figures timers = broker.statistics().lateness.figures(broker.now());
  out.single("timers_fired_total", "Delays, waits and expiries that fired", timers.fired);
  out.single("timer_lateness_seconds_total", "How late they were, summed",
             as_seconds(timers.lateness_total));
  out.single("timer_lateness_max_seconds", "The latest of the last five to ten seconds",
             as_seconds(timers.lateness_max));

  const store::Store::Figures store = broker.store().figures();
  out.single("disk_syncs_total", "Syncs of the log", store.syncs);
  out.single("disk_written_bytes_total", "Bytes written to the log", store.bytes_written);
  for (const auto& [name, count, help] : kDamageMetrics) {
    out.single(fmt::format("disk_{}", name), help, broker.store().mender().figures().*count);
  }
  const server::Resources::Figures node = call.node.resources();
  const server::Limits& limits = call.node.server.limits();
  out.single("disk_free_bytes", "Free space beside the data", node.disk_free_bytes);
  out.single("disk_free_min_bytes", "The setting disk-free-min", limits.disk_free_bytes_min);
  out.single("disk_alarm", "1 while publishers are blocked for disk", int{node.disk_alarm});
  out.single("trace_events_dropped_total", "Trace events that the disk had no room or time for",
             broker.statistics().trace_events_dropped);
  out.single("memory_bytes", "Memory in use", node.memory_bytes);
  out.single("memory_max_bytes", "The setting memory-max", limits.memory_bytes_max);
  out.single("history_bytes", "Memory that rates and history take", broker.sampler().bytes());
  out.single("memory_alarm", "1 while publishers are blocked for memory", int{node.memory_alarm});
}

void expose_cluster(const server::ClusterStatus& status, Exposition& out) {
  using server::NodeStatus;
  out.single("cluster_epoch", "Grows with each new leader", status.epoch);
  out.single("cluster_format", "The format version that every node writes", status.format);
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
  expose("node_replica", "1 for a replica", &NodeStatus::replica);
  expose("node_following", "1 while the leader hears from it", &NodeStatus::following);
  for (const auto& [name, count, help] : kDamageMetrics) {
    out.begin(fmt::format("node_{}", name), help);
    for (const NodeStatus& node : status.nodes) out.sample(labels(node), node.damage.*count);
  }
  out.begin("node_lag_bytes", "How much of the leader's log it has yet to sync");
  for (const NodeStatus& node : status.nodes) {
    if (node.lag_bytes) {
      out.sample(labels(node), *node.lag_bytes);
    }
  }
}

/// One metric of each holder. `value` picks it from their samples.
template <typename Value>
Writer holder_metric(const std::shared_ptr<const Census>& census, broker::Kind kind,
                     const auto& metric, Value value) {
  Exposition text(kOwnPrefix);
  text.begin(fmt::format("{}_{}", name_of(kind), metric.name), metric.help);
  return [census, kind, value, text, at = std::size_t{0}](std::string& out) mutable {
    const auto& all = kind == broker::Kind::queue ? census->queues : census->exchanges;
    const std::size_t end = std::min(all.size(), at + kSamplesPerWrite);
    for (; at < end; ++at) text.sample(all[at].labels, value(all[at]));
    out += text.take();
    return at < all.size();
  };
}

void add_holder_metrics(const std::shared_ptr<const Census>& census, broker::Kind kind,
                        std::vector<Writer>& parts) {
  const bool of_queues = kind == broker::Kind::queue;
  for (std::size_t at = 0; at < kBacklogMembers.size(); ++at) {
    const BacklogMember& member = kBacklogMembers[at];
    if (of_queues || member.count == &Backlog::scheduled || member.count == &Backlog::parked) {
      parts.push_back(holder_metric(census, kind, member,
                                    [at](const HolderSamples& one) { return one.backlog[at]; }));
    }
  }
  if (!of_queues) return;
  parts.push_back(holder_metric(census, kind, kOldestReadyMetric, [](const HolderSamples& one) {
    return as_seconds(one.oldest_ready_age);
  }));
  for (std::size_t at = 0; at < kCounterMetrics.size(); ++at) {
    parts.push_back(holder_metric(census, kind, kCounterMetrics[at],
                                  [at](const HolderSamples& one) { return one.counters[at]; }));
  }
}

http::Response show_metrics(const Call& call) {
  const bool per_queue = Fields(query_of(call.request)).flag("per_queue", true);
  return metrics_response(waybill_metrics(call, per_queue));
}

}  // namespace

Writer waybill_metrics(const Call& call, bool per_queue) {
  const auto census = std::make_shared<const Census>(take_census(call, per_queue));
  Exposition totals(kOwnPrefix);
  call.core.look([&] {
    expose_totals(call, *census, totals);
    if (const server::Membership* cluster = call.node.server.membership) {
      expose_cluster(cluster->status(), totals);
    }
  });
  std::vector<Writer> parts{literal(totals.take()), link_metrics(call, per_queue)};
  if (call.node.more_metrics) parts.push_back(literal(call.node.more_metrics()));
  if (per_queue) {
    add_holder_metrics(census, broker::Kind::queue, parts);
    add_holder_metrics(census, broker::Kind::exchange, parts);
  }
  return in_sequence(std::move(parts));
}

Endpoints metrics_endpoints() { return {{"GET", "metrics", Role::monitoring, show_metrics}}; }

}  // namespace waybill::admin
