#include "admin/object_metrics.h"

#include "admin/clients.h"
#include "admin/figures.h"
#include "admin/sample_table.h"
#include "protocol/channel.h"

namespace waybill::admin {
namespace {

std::string holder_labels(const broker::Holder& holder, std::string_view more = {}) {
  return fmt::format(R"({{vhost="{}",{}="{}"{}}})", label_value(holder.vhost().name()),
                     name_of(holder.kind()), label_value(holder.name()), more);
}

struct QueueFigures {
  using Object = broker::Holder;

  static std::string labels(const Object& queue) { return holder_labels(queue); }
  static QueueFigures of(const Object& queue) {
    QueueFigures figures{.counted = queue.counters()};
    figures.held.add(queue);
    return figures;
  }

  [[nodiscard]] auto cells() const {
    constexpr std::string_view kCoarse = "queue_coarse_metrics";
    constexpr std::string_view kFine = "queue_metrics";
    constexpr std::string_view kOut = "queue_delivery_metrics";
    return std::to_array<Cell>({
        {kCoarse, "queue_messages_ready", "Messages ready for delivery", held.ready},
        {kCoarse, "queue_messages_unacked", "Messages not yet settled", held.unacked},
        {kCoarse, "queue_messages", "Ready or unacknowledged messages", held.messages},
        {"queue_consumer_count", "queue_consumers", "Consumers", held.consumers},
        {kFine, "queue_messages_bytes", "Ready or unacknowledged body bytes", held.bytes},
        {kFine, "queue_messages_ready_bytes", "Ready body bytes", held.ready_bytes},
        {kFine, "queue_messages_unacked_bytes", "Unacknowledged body bytes", held.unacked_bytes},
        {"channel_queue_exchange_metrics", "queue_messages_published_total", "Messages stored",
         counted.published},
        {"queue_exchange_metrics", "queue_exchange_messages_published_total", "Messages stored",
         counted.published},
        {kOut, "queue_get_ack_total", "Gets that ack", counted.got},
        {kOut, "queue_get_total", "Gets that do not ack", counted.got_no_ack},
        {kOut, "queue_messages_delivered_ack_total", "To consumers that ack", counted.pushed},
        {kOut, "queue_messages_delivered_total", "To other consumers", counted.pushed_no_ack},
        {kOut, "queue_messages_redelivered_total", "Redeliveries", counted.redelivered},
        {kOut, "queue_messages_acked_total", "Deliveries acknowledged", counted.acked},
    });
  }

  Backlog held;
  broker::Counters counted;
};

struct QueueTypeFigures {
  using Object = broker::Holder;

  static std::string labels(const Object& queue) {
    const std::string_view type = queue.settings().type();
    return holder_labels(queue,
                         fmt::format(R"(,queue_type="rabbit_{}_queue",membership="leader")", type));
  }
  static QueueTypeFigures of(const Object& /*queue*/) { return {}; }

  [[nodiscard]] static auto cells() {
    return std::array{Cell{"queue_coarse_metrics", "queue_info", "Its type, as a label", 1}};
  }
};

struct ExchangeFigures {
  using Object = broker::Holder;

  static std::string labels(const Object& exchange) { return holder_labels(exchange); }
  static ExchangeFigures of(const Object& exchange) { return {exchange.counters().taken_in}; }

  [[nodiscard]] auto cells() const {
    return std::array{
        Cell{"exchange_metrics", "exchange_messages_published_total", "Publishes", published}};
  }

  std::uint64_t published = 0;
};

struct BindingFigures {
  using Object = broker::Holder;

  static std::string labels(const Object& exchange) {
    return holder_labels(exchange,
                         fmt::format(R"(,type="{}")", label_value(exchange.declaration().type)));
  }
  static BindingFigures of(const Object& exchange) {
    return {static_cast<const broker::Exchange&>(exchange).bindings().size()};
  }

  [[nodiscard]] auto cells() const {
    return std::array{Cell{"exchange_bindings", "exchange_bindings", "Bindings from it", bindings},
                      Cell{"exchange_names", "exchange_name", "Its type, as a label", 1}};
  }

  std::uint64_t bindings = 0;
};

struct VhostFigures {
  using Object = broker::Vhost;

  static std::string labels(const Object& vhost) {
    return fmt::format(R"({{vhost="{}"}})", label_value(vhost.name()));
  }
  static VhostFigures of(const Object& /*vhost*/) { return {}; }

  [[nodiscard]] static auto cells() {
    return std::array{Cell{"vhost_status", "vhost_status", "1, as a vhost cannot stop", 1}};
  }
};

/// RabbitMQ calls the label `channel` for connections too.
std::string client_labels(std::string_view name) {
  return fmt::format(R"({{channel="{}"}})", label_value(name));
}

struct ConnectionFigures {
  using Object = protocol::Connection;

  static std::string labels(const Object& one) { return client_labels(one.info().name()); }
  static ConnectionFigures of(const Object& one) {
    return {one.octets().read().totals, one.channels().all().size()};
  }

  [[nodiscard]] auto cells() const {
    using enum session::Octets;
    constexpr std::string_view kCoarse = "connection_coarse_metrics";
    return std::to_array<Cell>({
        {kCoarse, "connection_incoming_bytes_total", "Bytes received", octets[received]},
        {kCoarse, "connection_outgoing_bytes_total", "Bytes sent", octets[sent]},
        {"connection_metrics", "connection_channels", "Channels", channels},
    });
  }

  session::OctetCounts::Values octets;
  std::uint64_t channels = 0;
};

struct ChannelFigures {
  using Object = protocol::Channel;

  static std::string labels(const Object& one) {
    return client_labels(channel_name(one.connection().info().name(), one.number()));
  }
  static ChannelFigures of(const Object& one) { return {channel_info(one)}; }

  [[nodiscard]] auto cells() const {
    using enum session::Counted;
    constexpr std::string_view kNow = "channel_metrics";
    constexpr std::string_view kIn = "channel_exchange_metrics";
    constexpr std::string_view kOut = "channel_queue_metrics";
    const auto& count = info.counts.totals;
    return std::to_array<Cell>({
        {kNow, "channel_consumers", "Consumers", info.consumers},
        {kNow, "channel_messages_unacked", "Deliveries not yet settled", info.unacked},
        {kNow, "channel_messages_unconfirmed", "Publishes not yet confirmed", info.unconfirmed},
        {kNow, "channel_messages_uncommitted", "Publishes in a transaction", info.uncommitted},
        {kNow, "channel_acks_uncommitted", "Acks in a transaction", info.uncommitted_acks},
        {kNow, "consumer_prefetch", "The prefetch of new consumers", info.prefetch},
        {kNow, "channel_prefetch", "The prefetch of the whole channel", info.global_prefetch},
        {kIn, "channel_messages_published_total", "Publishes", count[published]},
        {kIn, "channel_messages_confirmed_total", "Publishes confirmed", count[confirmed]},
        {kIn, "channel_messages_unroutable_returned_total", "Returned", count[returned]},
        {kIn, "channel_messages_unroutable_dropped_total", "Dropped", count[dropped]},
        {kOut, "channel_get_ack_total", "Gets that ack", count[got]},
        {kOut, "channel_get_total", "Gets that do not ack", count[got_no_ack]},
        {kOut, "channel_get_empty_total", "Gets that found nothing", count[got_nothing]},
        {kOut, "channel_messages_delivered_ack_total", "To consumers that ack", count[pushed]},
        {kOut, "channel_messages_delivered_total", "To other consumers", count[pushed_no_ack]},
        {kOut, "channel_messages_redelivered_total", "Redeliveries", count[redelivered]},
        {kOut, "channel_messages_acked_total", "Deliveries acknowledged", count[acked]},
    });
  }

  ChannelInfo info;
};

/// Gives a function that walks the queues or exchanges of the vhosts that the scrape asks for.
auto wanted_holders(const Scrape& scrape, broker::Kind kind) {
  return [&scrape, kind](const Call& call) {
    return in_vhosts<broker::Holder>(call, Reach::monitored,
                                     [&scrape, walk = broker::HolderWalk(kind)](
                                         broker::Vhost& vhost, const auto& visit) mutable {
                                       const broker::Holder* next = scrape.wants_vhost(vhost.name())
                                                                        ? walk.next(vhost)
                                                                        : nullptr;
                                       if (next != nullptr) visit(*next);
                                       return next != nullptr;
                                     });
  };
}

Walk<broker::Vhost> every_vhost(const Call& call) {
  return in_vhosts<broker::Vhost>(call, Reach::monitored, [](auto& vhost, const auto& visit) {
    visit(vhost);
    return false;
  });
}

}  // namespace

ObjectMetrics object_metrics(const Call* call, const Scrape& scrape) {
  const auto queues = wanted_holders(scrape, broker::Kind::queue);
  const auto exchanges = wanted_holders(scrape, broker::Kind::exchange);
  Tabulator tables(call, scrape);
  ObjectMetrics metrics;
  metrics.queues = tables.add<QueueFigures>(scrape.prefix(), queues).objects();
  tables.add<ExchangeFigures>(scrape.prefix(), exchanges);
  metrics.connections = tables.add<ConnectionFigures>(scrape.prefix(), all_connections).objects();
  const SampleTable& channels = tables.add<ChannelFigures>(scrape.prefix(), all_channels);
  metrics.channels = channels.objects();
  metrics.consumers = channels.sum_of("channel_consumers");
  if (scrape.detail() != Scrape::Detail::aggregated) {
    tables.add<QueueTypeFigures>(scrape.prefix(), queues);
  }
  if (scrape.detail() == Scrape::Detail::detailed) {
    tables.add<BindingFigures>("rabbitmq_cluster_", exchanges);
    tables.add<VhostFigures>("rabbitmq_cluster_", every_vhost);
  }
  metrics.writer = tables.finish();
  return metrics;
}

}  // namespace waybill::admin
