#include <algorithm>

#include "cli/bench/scenarios.h"
#include "cli/bench/steps.h"
#include "wire/amqp091/names.h"

namespace waybill::bench {
namespace {

Path declare_dedupe_path(Topology& topology, std::string_view via) {
  const bool by_window = via == "window";
  amqp::TableBuilder arguments;
  if (by_window) {
    arguments.add(amqp::argument::kDedupWindow, std::int32_t{3'600'000});
  }
  const std::string queue = topology.add_queue("", arguments);
  return {queue,
          {.routing_key = queue},
          {.key_header = by_window ? amqp::header::kDedupeKey : amqp::header::kPublishId}};
}

}  // namespace

Report dedupe(const Options& options) {
  Topology topology(options);
  const Path path = declare_dedupe_path(topology, options.via);
  Report report;
  // Publish ids outlast the queue, so a run that nothing will follow takes keys of its own.
  const bool stands_alone = options.phase == "both" && !options.keep;
  const auto first_key =
      stands_alone ? static_cast<std::uint64_t>(Clock::now().time_since_epoch().count()) : 0;
  if (options.phase != "verify") {
    publish_in_slices(options, path, report, first_key);
    report.add_fault("lost", options.count - std::min(topology.depth(path.queue), options.count));
    topology.purge(path.queue);
  }
  if (options.phase != "fill") {
    const std::uint64_t before = topology.depth(path.queue);
    Ledger ledger(1);
    Producer producer(options, path.shape, {path.destination}, ledger);
    Loop loop(options.target);
    loop.add(producer);
    report.add_rate("resend_rate", options.count,
                    carry_out(loop, producer, {.count = options.count, .first_key = first_key}));
    report.add_faults(producer);
    report.add_fault("forgotten", topology.depth(path.queue) - before);
  }
  return report;
}

Report keys(const Options& options) {
  Topology topology(options);
  Path path = declare_path(topology, options.via);
  path.shape.key_header = amqp::header::kScheduleKey;
  Ledger ledger(1);
  Producer scheduler(options, path.shape, {path.destination}, ledger);
  Producer canceller(options, {.key_header = path.shape.key_header, .cancel = true},
                     {path.destination}, ledger);
  Loop loop(options.target);
  loop.add(scheduler);
  loop.add(canceller);
  const Clock::duration scheduling = carry_out(loop, scheduler, {.count = options.pending});

  // Rounds of one size make runs with few and with many pending alike. Each takes keys from all
  // over the range, and cancels others than it replaced, so that neither finds them in a cache.
  Plan round{.count = std::min<std::uint64_t>(options.pending, 1000)};
  round.key_stride = options.pending / round.count;
  Clock::duration replacing{};
  Clock::duration cancelling{};
  std::uint64_t done = 0;
  for (; done < options.count; done += round.count) {
    round.first_key = scatter(done) % round.key_stride;
    replacing += carry_out(loop, scheduler, round);
    round.first_key = scatter(~done) % round.key_stride;
    cancelling += carry_out(loop, canceller, round);
    carry_out(loop, scheduler, round);
  }
  // And one at a time, as an application would that waits for each confirm.
  std::vector<Clock::duration> replaces;
  std::vector<Clock::duration> cancels;
  while (replaces.size() < round.count) {
    const auto key = [&](std::uint64_t seed) { return scatter(seed + done) % options.pending; };
    replaces.push_back(carry_out(loop, scheduler, {.count = 1, .first_key = key(replaces.size())}));
    const Plan other{.count = 1, .first_key = key(~cancels.size())};
    cancels.push_back(carry_out(loop, canceller, other));
    carry_out(loop, scheduler, other);
  }
  carry_out(loop, canceller, round);
  const std::uint64_t returned = canceller.confirms().returned;
  carry_out(loop, canceller, round);

  Report report;
  report.add_rate("schedule_rate", options.pending, scheduling);
  report.add_rate("replace_rate", done, replacing);
  report.add_rate("cancel_rate", done, cancelling);
  report.add_percentiles("replace", std::move(replaces));
  report.add_percentiles("cancel", std::move(cancels));
  report.add_faults(scheduler);
  report.add_faults(canceller);
  report.add_fault("not_found", returned);
  report.add_fault("cancelled_twice", round.count - (canceller.confirms().returned - returned));
  return report;
}

}  // namespace waybill::bench
