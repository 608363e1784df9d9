#include <sys/resource.h>

#include <boost/json/value.hpp>
#include <cmath>
#include <ctime>
#include <memory>

#include "cli/bench/scenarios.h"
#include "cli/commands.h"
#include "cli/framework/output.h"
#include "cli/framework/signals.h"

namespace waybill::cli {
namespace {

using namespace std::chrono_literals;

struct BenchScenario {
  std::string name;
  std::string summary;
  bench::Report (*run)(const bench::Options&);
  bench::Options defaults;
  std::string option_names;      ///< Separated by spaces; besides those that every scenario has.
  std::vector<std::string> via;  ///< The choices for --via.
  std::vector<std::string> queue_types{"classic", "quorum", "stream"};
};

struct BenchRun {
  bench::Options options;
  std::string broker = "amqp://127.0.0.1:5672";
  bool json = false;
};

std::vector<Option> every_bench_option(BenchRun& run, const BenchScenario& scenario) {
  constexpr std::int64_t kMany = 60'000;
  constexpr std::int64_t kCountMax = 100'000'000'000;
  bench::Options& o = run.options;
  return {
      {"broker", &run.broker, "Any AMQP 0-9-1 broker", "URL", false, true},
      {"ca-file", &o.target.ca_file, "The authorities to trust with amqps://", "FILE"},
      {"patience", duration(&o.target.timeout, 1ms), "How long the broker may stall"},
      {"json", &run.json, "Print the figures as JSON"},
      {"protocol", choice(&o.protocol, {"0-9-1", "1.0"}), "The AMQP of producers and consumers"},
      {"name", &o.name, "Use the queue bench.NAME, so that another run can find it", "NAME"},
      {"keep", &o.keep, "Leave the queues on the broker"},
      {"queue-type", choice(&o.queue_type, scenario.queue_types), "The queues' x-queue-type"},
      {"count", integer(&o.count, o.count == 0 ? 0 : 1, kCountMax), "How many in all"},
      {"duration", duration(&o.duration, 1ms), "How long to go on"},
      {"rate", integer(&o.rate, o.rate == 0 ? 0 : 1), "Messages a second; 0 is flat out"},
      {"window", integer(&o.window, o.window == 0 ? 0 : 1),
       "Unconfirmed messages for each producer; 0 is no confirms"},
      {"ahead", byte_size(&o.ahead_bytes, 1), "How far producers may run ahead of consumers"},
      {"size", byte_size(&o.size, bench::kStampSize, 128U << 20U), "Of each body"},
      {"persistent", &o.persistent, "Publish persistent messages"},
      {"message-ids", &o.message_ids, "Give each producer's messages distinct ids"},
      {"headers", integer(&o.headers, 0, 1000), "Headers on each message"},
      {"priorities", integer(&o.priorities, 1, 255), "Priorities to publish in turn"},
      {"ack-every", integer(&o.ack_every), "Deliveries for each ack; 0 is auto-ack"},
      {"prefetch", integer(&o.prefetch), "For each consumer that acks; 0 is no limit"},
      {"producers", integer(&o.producers, 1, kMany), "Publishing connections"},
      {"consumers", integer(&o.consumers, 1, kMany), "Consuming connections"},
      {"clients", integer(&o.clients, 1, kMany), "Connections, each with one request outstanding"},
      {"queues", integer(&o.queues, 1, kMany), "Queues, shared out among the connections"},
      {"bindings", integer(&o.bindings, 0, kMany), "Route by this many wildcard topic bindings"},
      {"fanout", &o.fanout, "Route every message to every queue"},
      {"hashed-keys", integer(&o.hashed_keys, 0, kMany),
       "Route this many keys by a consistent-hash exchange"},
      {"via", choice(&o.via, scenario.via), "The mechanism to use"},
      {"delay", &o.burst_delay, "From the start of publishing until the burst"},
      {"delay-min", &o.delay_min, "The shortest random delay"},
      {"delay-max", &o.delay_max, "The longest random delay"},
      {"phase", choice(&o.phase, {"both", "fill", "verify"}), "Run only one half"},
      {"keys", integer(&o.keys, 0, 100'000'000), "Keys to go round; 0 gives each message its own"},
      {"pending", integer(&o.pending, 1, kCountMax), "Delayed messages to hold meanwhile"},
  };
}

/// Empty if the options make sense together.
std::string_view bench_conflict(const bench::Options& o) {
  if (o.prefetch != 0 && o.ack_every > o.prefetch) {
    return "--ack-every may not exceed --prefetch";
  }
  if (o.bindings != 0 && (o.fanout || o.bindings < o.queues)) {
    return "--bindings must be at least --queues, and excludes --fanout";
  }
  if (o.queue_type == "stream" && o.consumers > o.queues) {
    return "with --queue-type stream, --consumers may not exceed --queues";
  }
  if (o.hashed_keys != 0 && (o.fanout || o.bindings != 0)) {
    return "--hashed-keys excludes --fanout and --bindings";
  }
  if (o.delay_min > o.delay_max) {
    return "--delay-min may not exceed --delay-max";
  }
  if (std::uint64_t{std::max({o.producers, o.clients, o.queues, o.bindings, o.hashed_keys})} *
          o.priorities * o.size >
      (4ULL << 30U)) {
    return "one message for each routing key and priority may take at most 4 GiB; lower --size";
  }
  if (o.name.size() > 200) {
    return "--name may have at most 200 bytes";
  }
  return {};
}

int print_bench_report(const bench::Report& report, bool as_json) {
  boost::json::object figures;
  for (const auto& [name, value] : report.figures()) {
    if (value == std::floor(value)) {
      figures[name] = static_cast<std::int64_t>(value);
    } else {
      figures[name] = std::round(value * 1000) / 1000;
    }
  }
  std::string faults;
  for (const auto& [name, count] : report.faults()) {
    figures[name] = count;
    if (count != 0) {
      faults += fmt::format("{}{} {}", faults.empty() ? "" : ", ", count, name);
    }
  }
  if (as_json) {
    print_json(figures);
  } else {
    std::vector<Row> rows;
    for (const auto& [name, value] : figures) {
      rows.push_back({name, fmt::format("{}", value.to_number<double>())});
    }
    print_table(rows);
  }
  return faults.empty() ? kExitOk : fail("the broker failed the check: {}", faults);
}

int run_bench(const BenchScenario& scenario, BenchRun& run) {
  const auto url = amqp::parse_url(run.broker);
  if (!url) {
    return fail_usage("--broker: {}", url.error());
  }
  if (const std::string_view conflict = bench_conflict(run.options); !conflict.empty()) {
    return fail_usage("{}", conflict);
  }
  run.options.target.url = *url;
  run.options.target.stop = stop_on_signals();
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_before = std::clock();
  bench::Report report = scenario.run(run.options);
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
  report.add("seconds", (std::chrono::steady_clock::now() - start) / 1.0s);
  report.add("generator_cpu_seconds", cpu_seconds);
  return print_bench_report(report, run.json);
}

Command bench_command(const BenchScenario& scenario) {
  auto run = std::make_shared<BenchRun>(BenchRun{scenario.defaults});
  Command command{.name = scenario.name, .summary = scenario.summary, .run = [scenario, run] {
                    return run_bench(scenario, *run);
                  }};
  const std::string wanted =
      fmt::format(" broker ca-file patience json {} ", scenario.option_names);
  for (Option& option : every_bench_option(*run, scenario)) {
    if (wanted.find(' ' + option.name + ' ') != std::string::npos) {
      command.options.push_back(std::move(option));
    }
  }
  return command;
}

const std::string kBenchMessageOptions = "queue-type count window size persistent headers ";
const std::string kBenchFlowOptions =
    kBenchMessageOptions +
    "duration rate ahead priorities ack-every prefetch producers consumers queues bindings fanout "
    "hashed-keys message-ids protocol";

/// For a client that awaits each answer. Its consumer sends no acks, which a stream would need.
BenchScenario one_by_one(std::string name, std::string summary, decltype(BenchScenario::run) run,
                         bench::Options defaults = {}, const std::string& more_options = {}) {
  return {std::move(name),
          std::move(summary),
          run,
          std::move(defaults),
          "queue-type count duration size persistent " + more_options,
          {},
          {"classic", "quorum"}};
}

std::vector<BenchScenario> bench_scenarios() {
  const auto confirmed = [](bench::Options options) {
    options.window = 1000;
    options.persistent = true;
    return options;
  };
  const std::string kept = kBenchMessageOptions + "name keep ";
  return {
      {"latency", "Time confirms and deliveries at a fixed rate", bench::throughput,
       confirmed({.rate = 10'000, .ack_every = 100}), kBenchFlowOptions},
      {"groups",
       "Keep each key in order while several consumers work",
       bench::groups,
       confirmed({.ack_every = 100, .consumers = 16, .via = "group", .acks_when_idle = true}),
       kBenchMessageOptions + "duration rate ahead prefetch consumers via keys",
       {"group", "hash", "none"}},
      {"lateness",
       "Time the arrival of messages with random delays",
       bench::lateness,
       confirmed({.count = 100'000, .via = "ttl", .delay_min = 1s, .delay_max = 5s}),
       kept + "rate via delay-min delay-max",
       {"ttl", "header", "exchange"}},
      {"burst", "Release many messages at one instant, and time another queue meanwhile",
       bench::burst, confirmed({.count = 1'000'000, .rate = 2000}),
       kBenchMessageOptions + "delay rate ack-every prefetch"},
      {"fill",
       "Leave a backlog of ready or delayed messages",
       bench::fill,
       confirmed({.name = "backlog",
                  .keep = true,
                  .count = 1'000'000,
                  .via = "none",
                  .delay_min = 1h,
                  .delay_max = 30 * 24h}),
       kept + "via delay-min delay-max keys",
       {"none", "ttl", "header", "exchange", "group"}},
      {"drain",
       "Consume and check a backlog that fill left",
       bench::drain,
       {.name = "backlog",
        .count = 1'000'000,
        .ack_every = 100,
        .via = "none",
        .acks_when_idle = true},
       "name keep queue-type count size ack-every prefetch via keys",
       {"none", "group"}},
      {"dedupe",
       "Publish unique keys, then check that each is known",
       bench::dedupe,
       confirmed({.count = 1'000'000, .via = "window"}),
       kept + "via phase",
       {"window", "publish-id"}},
      {"keys",
       "Replace and cancel delayed messages by key",
       bench::keys,
       confirmed({.count = 100'000,
                  .via = "header",
                  .delay_min = 1h,
                  .delay_max = 30 * 24h,
                  .pending = 1000}),
       kept + "via pending",
       {"header", "exchange"}},
      one_by_one("reply", "Send requests to one consumer, and await each direct reply",
                 bench::reply, {}, "clients"),
      one_by_one("connect", "Connect, publish one message and close, again and again",
                 bench::connections),
      one_by_one("transactions", "Commit one persistent message after another", bench::transactions,
                 {.persistent = true}),
      {"idle", "Hold connections open", bench::idle, {.count = 1000}, "count duration"},
  };
}

}  // namespace

std::vector<Command> bench_commands() {
  Command command = bench_command({"bench",
                                   "Measure an AMQP broker, and check that it loses nothing",
                                   bench::throughput,
                                   {},
                                   kBenchFlowOptions});
  command.details =
      "With no command, it publishes and consumes for --duration, or --count messages.\n"
      "It uses only queues and exchanges named bench.*. The status is 1 if a message was\n"
      "lost, duplicated, out of order or early.";
  command.examples = {
      "waybill bench --broker amqp://localhost",
      "waybill bench --persistent --queue-type quorum --window 1000 --ack-every 100",
      "waybill bench lateness --via header",
  };
  for (const BenchScenario& scenario : bench_scenarios()) {
    command.subcommands.push_back(bench_command(scenario));
  }
  return {command};
}

}  // namespace waybill::cli
