// What becomes of a delivery that is not acked.

#include <bit>

#include "broker/broker.h"
#include "broker/queues/queue.h"

namespace waybill::broker {
namespace {

constexpr std::uint64_t kLoopReturns = 20;
constexpr Duration kLoopShownFor = std::chrono::seconds(10);

/// A message that has not come back for this long is no longer the one to watch.
constexpr Duration kLoopTimeout = std::chrono::seconds(1);

}  // namespace

Queue::Verdict Queue::judge(const Delivery& delivery, Return how) const {
  const RetryRule& rule = settings_.retry;
  Verdict verdict{rule.after(delivery.tries, how),
                  std::min(delivery.expires_at, queue_deadline(delivery.row))};
  if (is_without_requeue(how)) {
    verdict.death = Reason::rejected;
  } else if (verdict.tries != delivery.tries && rule.is_spent(verdict.tries)) {
    verdict.death = Reason::delivery_limit;
  } else if (verdict.deadline <= broker_.now()) {
    verdict.death = Reason::expired;
  }
  return verdict;
}

bool Queue::put_back(const Delivery& delivery, Return how) {
  if (deleted()) {
    --deliveries_;
    return true;
  }
  note_activity();
  how = settings_.retry.taken_as(how);
  const auto [tries, deadline, death] = judge(delivery, how);
  if (death != Reason::none || settings_.retry.waits(how)) return false;

  --deliveries_;
  lane_of(delivery.row).put_back(delivery.row);
  if (tries != delivery.tries)
    store_.set_attempts(delivery.row, std::bit_cast<std::uint64_t>(tries));
  trace(delivery.trace, {.event = Event::returned, .delivery_count = tries.attempts});
  if (how == Return::nack || how == Return::reject) note_requeue(delivery);
  if (settings_.message_ttl) broker_.timers().wake_by(*this, {ticks(deadline), delivery.row.id});
  // The clock has been set back, and its expiry entry may have fired while it was away.
  if (deadline <= expired_through_) {
    add_expiry_entry(delivery.row, deadline,
                     deadline == delivery.expires_at ? 0 : delivery.row.stamp);
  }
  make_runnable();
  return true;
}

void Queue::move_back(const Delivery& delivery, Return how) {
  // The queue or its policy may have changed while the delivery waited for this.
  if (put_back(delivery, how)) return;
  how = settings_.retry.taken_as(how);
  --deliveries_;
  const Row& row = delivery.row;
  store_.remove(lane_of(row), row, store::Standing::taken);
  const bool needs_message = !is_without_requeue(how) || settings_.dead_letter_exchange ||
                             parks(Reason::rejected) || settings_.dedupes() || settings_.track;
  if (!needs_message) return;

  Message message = *read(row, IfCold::wait);
  const auto [tries, deadline, death] = judge(delivery, how);
  message.notes.tries = tries;
  if (death == Reason::rejected) {
    forget_dedupe_key(*this, message.parsed());
  } else {
    trace(delivery.trace, {.event = Event::returned, .delivery_count = tries.attempts});
  }
  if (death != Reason::none) return dead_letter(message, death, row.durable());
  message.flags |= Message::kRedelivered;
  message.notes.retry_at = ticks(broker_.now() + settings_.retry.wait(tries, broker_.chance()));
  schedule_retry(row, message, deadline);
}

/// Its TTL keeps running, so it is looked at again when the wait or the TTL ends.
void Queue::schedule_retry(const Row& row, Message message, WallTime deadline) {
  const auto due = std::min(message.notes.retry_at, ticks(deadline));
  const Row scheduled = add({&scheduled_list(), due, row.stamp}, message, row.durable());
  const amqp::Properties properties = message.parsed();
  on_scheduled(scheduled, properties);
  if (settings_.dedupes_by_presence()) mark_present(*this, properties, scheduled);
}

void Queue::note_requeue(const Delivery& delivery) {
  if (loop_.id != delivery.row.id) {
    if (broker_.now() - loop_.last < kLoopTimeout) return;
    loop_ = {delivery.row.id};
  }
  loop_.last = broker_.now();
  if (++loop_.returns == kLoopReturns) {
    loop_.message_id = read(delivery.row, IfCold::wait)->parsed().message_id;
  }
}

const RequeueLoop* Queue::requeue_loop() const {
  return loop_.returns >= kLoopReturns && broker_.now() - loop_.last < kLoopShownFor ? &loop_
                                                                                     : nullptr;
}

}  // namespace waybill::broker
