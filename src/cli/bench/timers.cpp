#include <algorithm>

#include "cli/bench/scenarios.h"
#include "cli/bench/steps.h"
#include "wire/amqp091/names.h"

namespace waybill::bench {
namespace {

/// One producer and one consumer on a path, with every arrival timed.
struct TimedFlow {
  TimedFlow(const Options& options, const Path& path, Loop& loop)
      : consumer(options, {{path.queue}}, ledger),
        producer(options, path.shape, {path.destination}, ledger) {
    ledger.timed = true;
    loop.add(consumer);
    loop.add(producer);
    await_answers(loop, consumer);
  }

  [[nodiscard]] bool done() const { return producer.done() && ledger.missing() == 0; }

  void finish(Loop& loop, Report& report, bool order_is_promised) {
    close_consumer(loop, consumer);
    report.add_faults(producer);
    report.add_faults(ledger, order_is_promised);
    report.add_fault("early", std::ranges::count_if(ledger.lateness, [](Clock::duration late) {
                       return late.count() < 0;
                     }));
  }

  Ledger ledger{1};
  Consumer consumer;
  Producer producer;
};

}  // namespace

Report lateness(const Options& options) {
  Topology topology(options);
  Loop loop(options.target);
  TimedFlow flow(options, declare_path(topology, options.via), loop);
  flow.producer.follow({.count = options.count, .rate = static_cast<double>(options.rate)});
  loop.run_until([&] { return flow.done(); }, options.delay_max);

  Report report;
  report.add("delivered", static_cast<double>(flow.ledger.received));
  report.add_percentiles("lateness", flow.ledger.lateness);
  flow.finish(loop, report, false);
  return report;
}

Report burst(const Options& options) {
  Topology topology(options);
  Loop loop(options.target);
  Path path = declare_path(topology, "none");
  path.shape.time_header = amqp::header::kDeliveryTime;
  TimedFlow flow(options, path, loop);
  const std::string other_queue = topology.add_queue(".other");
  TimedFlow other(options, {other_queue, {.routing_key = other_queue}}, loop);

  const Time due = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() + options.burst_delay);
  carry_out(loop, flow.producer, {.count = options.count, .due_at = due});
  if (Clock::now() >= due) {
    throw std::runtime_error("the burst fell due before all of it was published; raise --delay");
  }
  other.producer.follow({.start = due, .rate = static_cast<double>(options.rate)});
  // The other queue keeps the loop busy, so the burst's own progress has to be watched here.
  loop.run_until([&] {
    const Time deadline = std::max(due, flow.ledger.last_arrival) + options.target.timeout;
    return flow.done() || Clock::now() > deadline;
  });
  other.producer.stop();
  loop.run_until([&] { return other.done(); });

  Report report;
  report.add("delivered", static_cast<double>(flow.ledger.received));
  report.add_rate("rate", flow.ledger.received, flow.ledger.last_arrival - due);
  report.add_percentiles("other_queue", other.ledger.lateness);
  flow.finish(loop, report, true);
  other.finish(loop, report, true);
  return report;
}

}  // namespace waybill::bench
