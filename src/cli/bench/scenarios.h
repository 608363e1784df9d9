#pragma once

#include "cli/bench/options.h"
#include "cli/bench/report.h"

/// Each scenario runs on the calling thread, against any AMQP 0-9-1 broker that has the features
/// it uses. What the broker does wrong is a fault in the report; what stops the run is thrown.
namespace waybill::bench {

/// Publishes and consumes at once, flat out or at a fixed rate.
Report throughput(const Options& options);
/// The same with a key on each message, and several consumers that must keep each key in order.
Report groups(const Options& options);
/// Holds `count` open connections for `duration`.
Report idle(const Options& options);

/// Each of `clients` awaits the direct reply to one request after another, from one consumer.
Report reply(const Options& options);
/// Opens and closes a connection for each message.
Report connections(const Options& options);
/// Commits each message in a transaction of its own.
Report transactions(const Options& options);

/// Publishes `count` messages, delayed if `via` says so, and consumes none.
Report fill(const Options& options);
/// Consumes what `fill` left.
Report drain(const Options& options);

/// How long after their random due times messages arrive.
Report lateness(const Options& options);
/// Makes `count` messages fall due at one instant, and times another queue meanwhile.
Report burst(const Options& options);

/// Publishes `count` keys, then all of them again, none of which may be stored.
Report dedupe(const Options& options);
/// Replaces and cancels `count` delayed messages by key, among `pending` ones.
Report keys(const Options& options);

}  // namespace waybill::bench
