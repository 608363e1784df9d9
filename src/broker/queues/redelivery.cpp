#include "broker/queues/redelivery.h"

#include <algorithm>
#include <bit>

#include "broker/broker.h"
#include "broker/groups/groups.h"
#include "broker/queues/dead_letters.h"
#include "broker/queues/error_texts.h"

namespace waybill::broker {
namespace {

/// What a return does to a message.
struct Fate {
  Return how{};  ///< What it counts as.
  Tries tries;
  Reason death = Reason::none;
  bool parks = false;  ///< Whether or not there is a dead-letter exchange.
  bool waits = false;
  std::optional<Duration> asked_wait;
  const FailureNote* note = nullptr;  ///< If it edits the message.
};

Fate fate_of(const Returned& returned) {
  const Delivery& delivery = returned.delivery;
  Queue& queue = *delivery.queue;
  const RetryRule& rule = queue.settings().retry;
  const Return how = rule.taken_as(returned.how);
  Fate fate{how};
  if (const FailureNote* note = returned.note.get()) {
    fate.parks = note->parks;
    fate.asked_wait = note->retry_after;
    if (note->edits_message()) fate.note = note;
  }
  fate.tries = rule.after(delivery.tries, how, fate.asked_wait.has_value());
  // Each of a great many keys may have a message requeued, and a move keeps that out of memory.
  if (queue.groups() != nullptr && !fate.asked_wait && !rule.waits(how) &&
      queue.store().has_many_attempts() && !queue.broker().moves().are_held_up()) {
    fate.asked_wait = Duration{};
  }
  fate.waits = fate.asked_wait || rule.waits(how);
  if (is_without_requeue(how) || fate.parks) {
    fate.death = Reason::rejected;
  } else if (fate.tries != delivery.tries && rule.is_spent(fate.tries)) {
    fate.death = Reason::delivery_limit;
  } else if (queue.expiry().deadline_of(delivery) <= queue.broker().now()) {
    fate.death = Reason::expired;
  }
  return fate;
}

/// Call it last, so that the message's group never seems to have its place free.
void end_delivery(const Delivery& delivery, const Fate& fate, bool requeued) {
  Queue& queue = *delivery.queue;
  if (fate.note != nullptr && !fate.note->error.empty() && delivery.trace != TraceKey{} &&
      queue.settings().track) {
    queue.error_texts().set_for(delivery.trace, fate.note->error);
  }
  if (Groups* groups = queue.groups()) groups->on_settled(delivery.row, requeued);
  if (Pace* pace = queue.find_pace()) {
    pace->on_returned(fate.death != Reason::rejected &&
                      queue.settings().retry.is_failure(fate.how));
  }
}

/// For a message that has been removed from its lane.
void move_on(const Delivery& delivery, const Fate& fate, Message& message) {
  Queue& queue = *delivery.queue;
  const Row& row = delivery.row;
  if (message.damaged) return queue.parked().add_damaged(message, row);
  Message::Edited edited;
  if (fate.note != nullptr) fate.note->add_to(message, edited);
  message.notes.tries = fate.tries;
  if (message.notes.first_id == MessageId{}) message.notes.first_id = row.id;
  if (fate.death == Reason::rejected) {
    forget_dedupe_key(queue, message.parsed());
  } else {
    queue.trace(delivery.trace, {.event = Event::returned, .delivery_count = fate.tries.attempts});
  }
  if (fate.parks) return queue.parked().add(message, Reason::rejected, {}, row.durable());
  if (fate.death != Reason::none) return dead_letter(queue, message, fate.death, row.durable());
  Broker& broker = queue.broker();
  const Duration wait = fate.asked_wait
                            ? *fate.asked_wait
                            : queue.settings().retry.wait(fate.tries, broker.random().chance());
  message.flags |= Message::kRedelivered;
  message.notes.retry_at = ticks(broker.now() + wait);
  if (wait == Duration{} && queue.groups() != nullptr) return release_retry(queue, row, message);
  schedule_retry(queue, row, message, queue.expiry().deadline_of(delivery));
}

}  // namespace

bool put_back(const Returned& returned) {
  const Delivery& delivery = returned.delivery;
  Queue& queue = *delivery.queue;
  queue.store().meter().add(3 * cost::kRow);
  // A stream has kept the message, and its reader has gone past it.
  if (queue.deleted() || queue.stream() != nullptr) {
    queue.let_go();
    return true;
  }
  const Fate fate = fate_of(returned);
  if (fate.death != Reason::none || fate.waits) return false;

  const Row& row = delivery.row;
  queue.let_go();
  queue.note_activity();
  queue.store().put_back(queue.lane_of(row), row);
  if (fate.tries != delivery.tries) {
    store::Store& store = queue.store();
    const auto tries = std::bit_cast<std::uint64_t>(fate.tries);
    store.is_overwhelmed() ? store.set_attempts_in_memory(row, tries)
                           : store.set_attempts(row, tries);
  }
  if (fate.note != nullptr) queue.error_texts().set_for(row, *fate.note);
  queue.trace(delivery.trace, {.event = Event::returned, .delivery_count = fate.tries.attempts});
  if (fate.how == Return::nack || fate.how == Return::reject) {
    queue.requeue_watch().note(queue.store(), row, queue.broker().now());
  }
  queue.expiry().on_put_back(delivery);
  end_delivery(delivery, fate, true);
  queue.dispatcher().on_grown();
  return true;
}

bool is_plain_drop(const Returned& returned) {
  const Settings& settings = returned.delivery.queue->settings();
  return is_without_requeue(settings.retry.taken_as(returned.how)) &&
         !(returned.note && returned.note->parks) && !settings.dead_letter_exchange &&
         !is_parked_for(Reason::rejected, settings) && !settings.dedupes() && !settings.track;
}

bool move_back(const Returned& returned, IfCold if_cold) {
  // The queue or its policy may have changed while the delivery waited for this.
  if (put_back(returned)) return true;
  Queue& queue = *returned.delivery.queue;
  const Row& row = returned.delivery.row;
  LastError earlier_error;
  std::optional<Message> message;
  if (!is_plain_drop(returned)) {
    earlier_error = LastError(queue, row, if_cold);
    if (earlier_error.is_deferred() || !(message = read_head(queue.store(), row, if_cold))) {
      return false;
    }
    earlier_error.add_to(*message);
  }
  const Fate fate = fate_of(returned);
  queue.let_go();
  queue.note_activity();
  queue.store().remove(queue.lane_of(row), row, store::Standing::taken);
  if (message) move_on(returned.delivery, fate, *message);
  end_delivery(returned.delivery, fate, false);
  return true;
}

void schedule_retry(Queue& queue, const Row& row, const Message& message, WallTime deadline) {
  schedule_retry(queue, message, time_of(row.stamp), deadline, row.durable());
}

void schedule_retry(Queue& queue, const Message& message, WallTime since, WallTime deadline,
                    bool durable) {
  const store::Copy copy{&queue.scheduled().list(),
                         std::min(message.notes.retry_at, ticks(deadline)), ticks(since)};
  const Row scheduled = message.add_to(queue.store(), {&copy, 1}, durable);
  const amqp::Properties properties = message.parsed();
  queue.scheduled().on_added(scheduled, properties);
  if (Groups* groups = queue.groups()) groups->on_added(scheduled, message, properties);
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
