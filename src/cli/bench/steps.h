#pragma once

#include <string>

#include "cli/bench/consumer.h"
#include "cli/bench/producer.h"
#include "cli/bench/report.h"
#include "cli/bench/topology.h"

/// What several scenarios do alike.
namespace waybill::bench {

/// The header that has a message's key, where messages are grouped.
inline constexpr std::string_view kGroupHeader = "key";

/// A way into one queue.
struct Path {
  std::string queue;
  Destination destination;
  Shape shape;
};

/// Declares a queue, and what it takes to delay messages on their way to it as `via` says: "ttl",
/// "header", "exchange", or anything else for no delay. With "group" the queue is grouped.
Path declare_path(Topology& topology, std::string_view via);

/// Publishes until the plan is confirmed, and returns how long that took. Throws if it stalls.
Clock::duration carry_out(Loop& loop, Producer& producer, const Plan& plan);

/// Publishes `options.count` messages in ten slices, and reports the rate of the whole and whether
/// it sank on the way.
void publish_in_slices(const Options& options, const Path& path, Report& report,
                       std::uint64_t first_key = 0);

/// Runs the loop until the broker has answered the consumer. Throws if it does not.
void await_answers(Loop& loop, const Subscriber& consumer);

/// Acks what is left, takes in any last duplicates, and closes.
void close_consumer(Loop& loop, Subscriber& consumer);

/// Consumes until the ledger misses nothing, or the broker stalls. Returns when it subscribed.
Time consume_missing(const Options& options, const std::string& queue, Ledger& ledger);

}  // namespace waybill::bench
