#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/bench/amqp10_consumer.h"
#include "cli/bench/amqp10_producer.h"
#include "cli/bench/scenarios.h"
#include "cli/bench/steps.h"
#include "wire/amqp091/names.h"

namespace waybill::bench {
namespace {

/// Matches `topic_key(index)` and no other, with each of the ways to use a wildcard in turn.
std::string topic_pattern(std::uint32_t index) {
  switch (index % 4) {
    case 0:
      return fmt::format("app{}.*.*", index);
    case 1:
      return fmt::format("*.zone{}.*", index);
    case 2:
      return fmt::format("#.event{}", index);
    default:
      return fmt::format("app{}.#", index);
  }
}

std::string topic_key(std::uint32_t index) { return fmt::format("app{0}.zone{0}.event{0}", index); }

struct Layout {
  std::vector<std::string> queues;
  std::vector<Destination> destinations;
  Shape shape;
  bool keeps_order = false;  ///< Whether the broker has promised that.
};

/// Each way to keep the order of a key while several consumers work.
Layout declare_keyed_layout(Topology& topology, const Options& options) {
  Layout layout{.shape = {.key_header = kGroupHeader},
                .keeps_order = options.via != "none" && options.keys != 0};
  if (options.via != "hash") {
    const Path path = declare_path(topology, options.via);
    layout.queues = {path.queue};
    layout.destinations = {path.destination};
    return layout;
  }
  const std::string exchange = topology.add_exchange(
      "x-consistent-hash", amqp::TableBuilder().add("hash-header", kGroupHeader).view());
  layout.destinations = {{.exchange = exchange}};
  for (std::uint32_t index = 0; index < options.consumers; ++index) {
    layout.queues.push_back(topology.add_queue(
        fmt::format(".{}", index), amqp::TableBuilder().add("x-single-active-consumer", true)));
    topology.bind(layout.queues.back(), exchange, "1");
  }
  return layout;
}

Layout declare_layout(Topology& topology, const Options& options) {
  amqp::TableBuilder arguments;
  if (options.priorities > 1) {
    arguments.add(amqp::argument::kMaxPriority, static_cast<std::int32_t>(options.priorities - 1));
  }
  Layout layout{.shape = {.message_id = options.message_ids},
                .keeps_order = options.consumers <= options.queues};
  for (std::uint32_t index = 0; index < options.queues; ++index) {
    layout.queues.push_back(topology.add_queue(fmt::format(".{}", index), arguments));
  }
  if (options.fanout) {
    layout.destinations = {{.exchange = topology.add_exchange("fanout")}};
    for (const std::string& queue : layout.queues) {
      topology.bind(queue, layout.destinations.front().exchange, "");
    }
  } else if (options.bindings != 0) {
    const std::string exchange = topology.add_exchange("topic");
    for (std::uint32_t index = 0; index < options.bindings; ++index) {
      topology.bind(layout.queues[index % options.queues], exchange, topic_pattern(index));
      layout.destinations.push_back({.exchange = exchange, .routing_key = topic_key(index)});
    }
  } else if (options.hashed_keys != 0) {
    const std::string exchange = topology.add_exchange("x-consistent-hash");
    for (const std::string& queue : layout.queues) topology.bind(queue, exchange, "1");
    for (std::uint32_t index = 0; index < options.hashed_keys; ++index) {
      layout.destinations.push_back(
          {.exchange = exchange, .routing_key = fmt::format("k{}", index)});
    }
  } else {
    for (const std::string& queue : layout.queues) {
      layout.destinations.push_back({.routing_key = queue});
    }
  }
  return layout;
}

/// Deals the destinations out so that every producer and every destination has a partner, and makes
/// a stream of each pair at each priority.
std::vector<std::vector<Destination>> deal_streams(const Layout& layout, const Options& options) {
  std::vector<std::vector<Destination>> dealt(options.producers);
  std::uint32_t stream = 0;
  for (std::size_t pair = 0; pair < std::max(dealt.size(), layout.destinations.size()); ++pair) {
    for (std::uint32_t priority = 0; priority < options.priorities; ++priority) {
      Destination& destination = dealt[pair % dealt.size()].emplace_back(
          layout.destinations[pair % layout.destinations.size()]);
      destination.stream = stream++;
      destination.priority = static_cast<std::uint8_t>(priority);
    }
  }
  return dealt;
}

std::vector<std::vector<Subscription>> deal_queues(const Layout& layout, const Options& options) {
  std::vector<std::vector<Subscription>> dealt(options.consumers);
  for (std::uint32_t pair = 0; pair < std::max(options.consumers, options.queues); ++pair) {
    const std::uint32_t queue = pair % layout.queues.size();
    dealt[pair % dealt.size()].push_back({layout.queues[queue], options.fanout ? queue : 0});
  }
  return dealt;
}

Plan share_of_plan(const Options& options, std::uint32_t producer, Time start) {
  Plan plan{.start = start,
            .rate = static_cast<double>(options.rate) / options.producers,
            .ahead_bytes = std::max<std::uint64_t>(options.ahead_bytes / options.producers, 1)};
  if (options.count == 0) {
    plan.until = start + options.duration;
  } else {
    plan.count = (options.count + producer) / options.producers;
  }
  if (options.rate != 0) {
    plan.start += Clock::duration(std::chrono::seconds(producer)) / options.rate;
  }
  return plan;
}

Report report_flow(const Layout& layout, const Ledger& ledger,
                   const std::vector<std::unique_ptr<Publisher>>& producers, Time start) {
  Report report;
  Time end = ledger.last_arrival;
  std::vector<Clock::duration> confirm_latency;
  for (const auto& producer : producers) {
    const Confirms& confirms = producer->confirms();
    end = std::max(end, confirms.last);
    confirm_latency.insert(confirm_latency.end(), confirms.latency.begin(), confirms.latency.end());
    report.add_faults(*producer);
  }
  report.add("published", static_cast<double>(ledger.published));
  report.add("delivered", static_cast<double>(ledger.received));
  report.add_rate("rate", ledger.received, end - start);
  report.add_percentiles("confirm", std::move(confirm_latency));
  report.add_percentiles("delivery", ledger.lateness);
  report.add_faults(ledger, layout.keeps_order);
  return report;
}

/// Of the class for the options' protocol.
template <typename Base, typename Amqp091, typename Amqp10>
std::unique_ptr<Base> connect(const Options& options, auto&&... rest) {
  if (options.protocol == "1.0") return std::make_unique<Amqp10>(options, rest...);
  return std::make_unique<Amqp091>(options, rest...);
}

Report run_flow(const Options& options, const Layout& layout) {
  Ledger ledger(
      std::max<std::size_t>(options.producers, layout.destinations.size()) * options.priorities,
      options.producers, options.fanout ? options.queues : 1);
  ledger.timed = options.rate != 0;
  ledger.order_by_key(options.keys);

  Loop loop(options.target);
  std::vector<std::unique_ptr<Subscriber>> consumers;
  for (const auto& subscriptions : deal_queues(layout, options)) {
    loop.add(*consumers.emplace_back(
        connect<Subscriber, Consumer, Amqp10Consumer>(options, subscriptions, ledger)));
    await_answers(loop, *consumers.back());
  }
  std::vector<std::unique_ptr<Publisher>> producers;
  for (const auto& destinations : deal_streams(layout, options)) {
    loop.add(*producers.emplace_back(connect<Publisher, Producer, Amqp10Producer>(
        options, layout.shape, destinations, ledger, producers.size())));
  }

  const Time start = Clock::now();
  for (std::uint32_t index = 0; index < options.producers; ++index) {
    producers[index]->follow(share_of_plan(options, index, start));
  }
  const bool complete = loop.run_until(
      [&] { return ledger.missing() == 0 && std::ranges::all_of(producers, &Publisher::done); });
  if (complete) {
    for (const auto& consumer : consumers) {
      close_consumer(loop, *consumer);
    }
    for (const auto& producer : producers) {
      producer->close();
    }
  }
  return report_flow(layout, ledger, producers, start);
}

}  // namespace

Report throughput(const Options& options) {
  Topology topology(options);
  return run_flow(options, declare_layout(topology, options));
}

Report groups(const Options& options) {
  Topology topology(options);
  return run_flow(options, declare_keyed_layout(topology, options));
}

}  // namespace waybill::bench
