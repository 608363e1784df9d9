#include "broker/queues/redelivery.h"

#include <algorithm>
#include <bit>

#include "broker/broker.h"
#include "broker/queues/dead_letters.h"

namespace waybill::broker {
namespace {

/// What a return does to a message.
struct Fate {
  Tries tries;
  Reason death = Reason::none;
};

Fate fate_of(const Delivery& delivery, Return how) {
  Queue& queue = *delivery.queue;
  const RetryRule& rule = queue.settings().retry;
  Fate fate{rule.after(delivery.tries, how)};
  if (is_without_requeue(how)) {
    fate.death = Reason::rejected;
  } else if (fate.tries != delivery.tries && rule.is_spent(fate.tries)) {
    fate.death = Reason::delivery_limit;
  } else if (queue.expiry().deadline_of(delivery) <= queue.broker().now()) {
    fate.death = Reason::expired;
  }
  return fate;
}

}  // namespace

bool put_back(const Delivery& delivery, Return how) {
  Queue& queue = *delivery.queue;
  queue.store().meter().add(3 * cost::kRow);
  if (queue.deleted()) {
    queue.let_go();
    return true;
  }
  const RetryRule& rule = queue.settings().retry;
  how = rule.taken_as(how);
  const auto [tries, death] = fate_of(delivery, how);
  if (death != Reason::none || rule.waits(how)) return false;

  const Row& row = delivery.row;
  queue.let_go();
  queue.note_activity();
  queue.lane_of(row).put_back(row);
  if (tries != delivery.tries) queue.store().set_attempts(row, std::bit_cast<std::uint64_t>(tries));
  queue.trace(delivery.trace, {.event = Event::returned, .delivery_count = tries.attempts});
  if (how == Return::nack || how == Return::reject) {
    queue.requeue_watch().note(queue.store(), row, queue.broker().now());
  }
  queue.expiry().on_put_back(delivery);
  queue.dispatcher().on_grown();
  return true;
}

bool is_plain_drop(const Delivery& delivery, Return how) {
  const Settings& settings = delivery.queue->settings();
  return is_without_requeue(settings.retry.taken_as(how)) && !settings.dead_letter_exchange &&
         !is_parked_for(Reason::rejected, settings) && !settings.dedupes() && !settings.track;
}

bool move_back(const Delivery& delivery, Return how, IfCold if_cold) {
  // The queue or its policy may have changed while the delivery waited for this.
  if (put_back(delivery, how)) return true;
  Queue& queue = *delivery.queue;
  const Row& row = delivery.row;
  std::optional<Message> message;
  if (!is_plain_drop(delivery, how) && !(message = read_head(queue.store(), row, if_cold))) {
    return false;
  }
  queue.let_go();
  queue.note_activity();
  queue.store().remove(queue.lane_of(row), row, store::Standing::taken);
  if (!message) return true;
  if (message->damaged) {
    queue.parked().add_damaged(*message, row);
    return true;
  }

  const RetryRule& rule = queue.settings().retry;
  const auto [tries, death] = fate_of(delivery, rule.taken_as(how));
  message->notes.tries = tries;
  if (message->notes.first_id == MessageId{}) message->notes.first_id = row.id;
  if (death == Reason::rejected) {
    forget_dedupe_key(queue, message->parsed());
  } else {
    queue.trace(delivery.trace, {.event = Event::returned, .delivery_count = tries.attempts});
  }
  if (death != Reason::none) {
    dead_letter(queue, *message, death, row.durable());
    return true;
  }
  Broker& broker = queue.broker();
  message->flags |= Message::kRedelivered;
  message->notes.retry_at = ticks(broker.now() + rule.wait(tries, broker.random().chance()));
  schedule_retry(queue, row, *message, queue.expiry().deadline_of(delivery));
  return true;
}

void schedule_retry(Queue& queue, const Row& row, const Message& message, WallTime deadline) {
  const store::Copy copy{&queue.scheduled().list(),
                         std::min(message.notes.retry_at, ticks(deadline)), row.stamp};
  const Row scheduled = message.add_to(queue.store(), {&copy, 1}, row.durable());
  const amqp::Properties properties = message.parsed();
  queue.scheduled().on_added(scheduled, properties);
  if (queue.settings().dedupes_by_presence()) mark_present(queue, properties, scheduled);
}

void release_retry(Queue& queue, const Row& row, const Message& message) {
  const WallTime now = queue.broker().now();
  const WallTime deadline =
      std::min(own_deadline(row, message.parsed()), queue.expiry().queue_deadline(row));
  if (deadline <= now) {
    dead_letter(queue, message, Reason::expired, row.durable());
  } else if (time_of(message.notes.retry_at) > now) {
    schedule_retry(queue, row, message, deadline);
  } else {
    queue.make_ready(message, time_of(row.stamp), row.durable());
  }
}

}  // namespace waybill::broker
