#include "session/ack_timeouts.h"

#include <algorithm>

namespace waybill::session {
namespace {

constexpr auto kHeldUpGrace = std::chrono::seconds(1);

}  // namespace

AckTimeouts::AckTimeouts(Session& session, Unacked& unacked, DeliverySink& sink)
    : Task(broker::Stage::timers, session.vhost().id()),
      session_(session),
      unacked_(unacked),
      sink_(sink),
      usual_(session.sessions().limits().consumer_timeout),
      policy_version_(session.vhost().policies().consumer_timeouts_version()) {}

void AckTimeouts::watch(Milliseconds timeout) {
  shortest_ = std::min(shortest_, timeout);
  is_watching_ = true;
  session_.sessions().call_by(deadline_, session_.sessions().now() + shortest_);
}

void AckTimeouts::review() {
  const std::uint64_t version = session_.vhost().policies().consumer_timeouts_version();
  if (std::exchange(policy_version_, version) == version || !is_watching_) return;
  searches_all_ = true;
  start_search();
}

void AckTimeouts::stop() {
  cancel();
  deadline_.unlink();
  is_watching_ = false;
}

void AckTimeouts::start_search() {
  search_from_ = 0;
  earliest_ = SteadyTime::max();
  session_.broker().scheduler().wake(*this);
}

Progress AckTimeouts::run() {
  Sessions& sessions = session_.sessions();
  WorkMeter& meter = session_.broker().meter();
  if (session_.is_closing()) return Progress::done;
  // Its answers may be among the input that the broker itself has put off.
  if (sink_.is_held_up()) {
    sessions.call_by(deadline_, sessions.now() + kHeldUpGrace);
    return Progress::done;
  }
  while (const Unacked::Entry* entry = unacked_.first_from(search_from_).entry) {
    // They are in the order of their times, so no later one can be due sooner.
    if (!searches_all_ && entry->since + shortest_ >= earliest_) break;
    const Milliseconds timeout = timeout_of(*entry->delivery.queue);
    if (entry->since + timeout <= sessions.now()) {
      sink_.on_timeout(timeout);
      return Progress::done;
    }
    shortest_ = std::min(shortest_, timeout);
    earliest_ = std::min(earliest_, entry->since + timeout);
    search_from_ = entry->tag + 1;
    meter.add(cost::kLookUp);
    if (meter.slice_is_used()) return Progress::more;
  }
  searches_all_ = false;
  is_watching_ = unacked_.size() > 0;
  if (!is_watching_) {
    shortest_ = Milliseconds::max();
  } else {
    sessions.call_by(deadline_, std::min(earliest_, sessions.now() + shortest_));
  }
  return Progress::done;
}

}  // namespace waybill::session
