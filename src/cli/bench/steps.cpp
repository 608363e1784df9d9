#include "cli/bench/steps.h"

#include <algorithm>

#include "wire/amqp091/names.h"

namespace waybill::bench {

Path declare_path(Topology& topology, std::string_view via) {
  amqp::TableBuilder arguments;
  if (via == "group") arguments.add("x-group-by", "header:" + std::string(kGroupHeader));
  Path path{.queue = topology.add_queue("", arguments)};
  path.destination.routing_key = path.queue;
  if (via == "group") {
    path.shape.key_header = kGroupHeader;
  } else if (via == "ttl") {
    arguments.add(amqp::argument::kDeadLetterExchange, "");
    arguments.add(amqp::argument::kDeadLetterRoutingKey, std::string_view(path.queue));
    path.destination.routing_key = topology.add_queue(".wait", arguments);
    path.shape.expiration = true;
  } else if (via == "header") {
    path.shape.time_header = amqp::header::kDeliveryDelay;
  } else if (via == "exchange") {
    arguments.add(amqp::argument::kDelayedType, "direct");
    path.destination.exchange = topology.add_exchange(amqp::kDelayedExchangeType, arguments.view());
    topology.bind(path.queue, path.destination.exchange, path.queue);
    path.shape.time_header = amqp::header::kExchangeDelay;
  }
  return path;
}

Clock::duration carry_out(Loop& loop, Producer& producer, const Plan& plan) {
  const Time start = Clock::now();
  producer.follow(plan);
  if (!loop.run_until([&] { return producer.done(); })) {
    throw std::runtime_error("the broker stopped confirming");
  }
  return Clock::now() - start;
}

void publish_in_slices(const Options& options, const Path& path, Report& report,
                       std::uint64_t first_key) {
  Ledger ledger(1);
  Producer producer(options, path.shape, {path.destination}, ledger);
  Loop loop(options.target);
  loop.add(producer);
  const std::uint64_t slice_count = std::min<std::uint64_t>(10, options.count);
  std::vector<Clock::duration> slices;
  const Time start = Clock::now();
  while (slices.size() < slice_count) {
    const std::uint64_t end = options.count * (slices.size() + 1) / slice_count;
    slices.push_back(
        carry_out(loop, producer,
                  {.count = end - ledger.published, .first_key = first_key + ledger.published}));
  }
  report.add("published", static_cast<double>(ledger.published));
  report.add_rate("rate", ledger.published, Clock::now() - start);
  const std::uint64_t slice = options.count / slice_count;
  report.add_rate("rate_first_tenth", slice, slices.front());
  report.add_rate("rate_last_tenth", slice, slices.back());
  report.add_rate("rate_slowest_tenth", slice, std::ranges::max(slices));
  report.add_faults(producer);
  producer.close();
}

void await_answers(Loop& loop, const Subscriber& consumer) {
  if (!loop.run_until([&] { return consumer.answered(); })) {
    throw std::runtime_error("the broker stopped answering a consumer");
  }
}

void close_consumer(Loop& loop, Subscriber& consumer) {
  consumer.finish();
  await_answers(loop, consumer);
  loop.remove(consumer);
  consumer.close();
}

Time consume_missing(const Options& options, const std::string& queue, Ledger& ledger) {
  Consumer consumer(options, {{queue}}, ledger);
  Loop loop(options.target);
  loop.add(consumer);
  const Time start = Clock::now();
  loop.run_until([&] { return ledger.missing() == 0; });
  close_consumer(loop, consumer);
  return start;
}

}  // namespace waybill::bench
