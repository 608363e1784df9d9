#include "broker/queues/dispatcher.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/groups/groups.h"
#include "broker/queues/dead_letters.h"
#include "broker/queues/error_texts.h"
#include "broker/queues/link_id.h"
#include "broker/routing/directives.h"
#include "broker/streams/stream.h"
#include "wire/amqp091/names.h"

namespace waybill::broker {
namespace {

/// A queue with more than this waits with the others that have a backlog.
constexpr std::uint64_t kQuickBacklogMax = 64;
constexpr std::size_t kEndedPerTake = 128;

}  // namespace

Dispatcher::Dispatcher(Queue& queue)
    : Task(Stage::deliveries, queue.vhost().id()),
      queue_(queue),
      consumers_(queue.settings().single_active_consumer) {}

Result<> Dispatcher::attach(Consumer& consumer) {
  const Settings& settings = queue_.settings();
  if ((consumer.exclusive && (!consumers_.empty() || settings.single_active_consumer)) ||
      (!consumers_.empty() && consumers_.all().begin()->exclusive)) {
    return fail(Fault::forbidden, "{} in exclusive use", queue_.label());
  }
  consumer.attached = true;
  consumer.attached_before = queue_.store().next_id();
  consumers_.add(consumer, settings.quorum);
  wake();
  return {};
}

void Dispatcher::detach(Consumer& consumer) {
  consumers_.remove(consumer);
  if (Stream* stream = queue_.stream()) stream->readers().remove(consumer);
  queue_.touch();
  if (queue_.settings().federated) tell_demand();
  if (consumers_.any_in_turn()) wake();
}

void Dispatcher::resume(Consumer& consumer) {
  consumers_.resume(consumer);
  if (Stream* stream = queue_.stream()) stream->readers().resume(consumer);
  wake();
}

void Dispatcher::wake() {
  if (is_scheduled() || queue_.deleted()) return;
  const bool quick = queue_.ready().count <= kQuickBacklogMax;
  queue_.broker().scheduler().wake(*this,
                                   quick ? Scheduler::Size::quick : Scheduler::Size::lengthy);
}

void Dispatcher::hurry() {
  if (!queue_.deleted()) queue_.broker().scheduler().hurry(*this);
}

void Dispatcher::on_grown() {
  if (queue_.settings().limited()) return hurry();
  if (consumers_.any_in_turn()) wake();
}

bool Dispatcher::dismiss_any() {
  Consumer* consumer = consumers_.remove_any();
  if (consumer == nullptr) return false;
  queue_.store().meter().add(cost::kMove);
  if (Stream* stream = queue_.stream()) stream->readers().remove(*consumer);
  consumer->on_queue_deleted();
  return true;
}

store::List* Dispatcher::next_lane() const {
  const auto lanes = queue_.lanes();
  // A quorum queue lets one normal message through after two of high priority.
  if (high_in_a_row_ >= 2 && lanes.front()->waiting().count > 0) return lanes.front();
  for (auto lane = lanes.rbegin(); lane != lanes.rend(); ++lane) {
    if ((*lane)->waiting().count > 0) return *lane;
  }
  return nullptr;
}

bool Dispatcher::withholds() const {
  const bool lacks_copies = queue_.store().mirror().lacks_copies();
  if (const Groups* groups = queue_.groups()) {
    return lacks_copies || (groups->is_regrouping() && queue_.broker().moves().are_held_up());
  }
  store::List* lane = lacks_copies ? next_lane() : nullptr;
  const Row* front = lane != nullptr ? lane->front() : nullptr;
  return front != nullptr && !queue_.store().deliverable(*front);
}

[[gnu::flatten]] bool Dispatcher::offer_unstored(const Message& message) {
  const Settings& settings = queue_.settings();
  if (settings.message_ttl || settings.track || settings.limited() || settings.dedupes() ||
      queue_.groups() != nullptr || queue_.find_pace() != nullptr || returns_expected_ > 0 ||
      next_lane() != nullptr) {
    return false;
  }
  // One publish is never split, so of a wide fanout only so much may be sent here.
  WorkMeter& meter = queue_.store().meter();
  Consumer* consumer = meter.slice_is_used() ? nullptr : consumers_.next(meter);
  if (consumer == nullptr || !consumer->no_ack ||
      (message.body.size > Consumer::kAlwaysWholeBytes &&
       !consumer->takes_whole(message.body.size))) {
    return false;
  }
  static constexpr Delivery kSettled;
  count_delivery(*consumer, message);
  consumer->deliver(kSettled, message, false);
  consumers_.advance();
  return true;
}

Dispatcher::Front Dispatcher::next_front() const {
  if (Groups* groups = queue_.groups()) [[unlikely]] {
    return groups->next();
  }
  store::List* lane = next_lane();
  if (lane == nullptr) return {};
  const Row* front = lane->front();
  return {front, front != nullptr && queue_.store().was_taken(*lane, *front), Outcome::waiting};
}

Dispatcher::Outcome Dispatcher::take(Consumer& consumer) {
  if (returns_expected_ > 0) return Outcome::waiting;
  if (Pace* pace = queue_.find_pace(); pace != nullptr && pace->holds_back()) return Outcome::empty;
  for (std::size_t ended = 0; ended < kEndedPerTake; ++ended) {
    const Front front = next_front();
    if (front.row == nullptr) return front.otherwise;
    const Outcome outcome = front.was_delivered && queue_.find_error_texts() != nullptr
                                ? take_front_with_error(front, consumer)
                                : take_front(front, consumer, nullptr);
    if (outcome != Outcome::more) return outcome;
  }
  return Outcome::more;
}

Dispatcher::Outcome Dispatcher::take_front_with_error(const Front& front, Consumer& consumer) {
  LastError error(queue_, *front.row, IfCold::defer);
  return error.is_deferred() ? Outcome::waiting : take_front(front, consumer, &error);
}

Dispatcher::Outcome Dispatcher::take_front(const Front& front, Consumer& consumer,
                                           LastError* error) {
  using State = store::Content::State;
  store::Store& store = queue_.store();
  if (!store.deliverable(*front.row) ||
      (consumer.is_link && front.row->durable() && front.row->offset >= store.commit_offset())) {
    (void)store.request_sync();
    return Outcome::waiting;
  }
  Delivery delivery{&queue_, *front.row};
  const Row& row = delivery.row;
  auto [content, body, whole] = consumer.fetch(store.contents(), row);
  if (content.state == State::deferred) {
    if (whole && queue_.groups() != nullptr) {
      queue_.groups()->turns().read_ahead();
    } else if (whole) {
      store.contents().read_ahead(queue_.lane_of(row).window(), true);
    }
    return Outcome::waiting;
  }
  if (content.state == State::damaged) {
    park_damaged(row);
    return Outcome::more;
  }

  Message message = Message::decode(content, row);
  if (message.has(Message::kExpires)) delivery.expires_at = own_deadline(row, message.parsed());
  const WallTime deadline = queue_.expiry().deadline_of(delivery);
  const Broker& broker = queue_.broker();
  // With a TTL of 0, a message is only for a consumer that was waiting when it came.
  if (deadline > broker.now() || (deadline == broker.now() && row.id >= consumer.attached_before)) {
    if (!whole) consumer.body_stream = std::move(body);
    if (error != nullptr) error->add_to(message);
    hand_over(consumer, delivery, message,
              front.was_delivered || message.has(Message::kRedelivered));
    return Outcome::taken;
  }
  // What fell due while the broker was down is left to the timers, which keep it in order.
  if (deadline < broker.started_at() && queue_.vhost().timers().catching_up()) {
    return Outcome::waiting;
  }
  return end_waiting(queue_, queue_.lane_of(row), row, Reason::expired) ? Outcome::more
                                                                        : Outcome::waiting;
}

void Dispatcher::park_damaged(const Row& row) {
  const Message message = *read_head(queue_.store(), row, IfCold::wait);
  queue_.note_activity();
  queue_.store().remove(queue_.lane_of(row), row, store::Standing::waiting);
  queue_.parked().add_damaged(message, row);
}

void Dispatcher::tell_ttl_left(const Delivery& delivery, Message& message,
                               std::string& properties) const {
  const WallTime deadline = queue_.expiry().deadline_of(delivery);
  if (deadline == kNever) return;
  const auto left = ceil<std::chrono::milliseconds>(deadline - queue_.broker().now());
  properties = with_header(message.parsed(), amqp::kTtlLeftName, left.count());
  message.properties = properties;
}

void Dispatcher::count_delivery(const Consumer& consumer, const Message& message) {
  queue_.count(&Counters::delivered);
  queue_.count(consumer.counter());
  queue_.store().meter().add(cost::kMessage +
                             cost::bytes(message.properties.size() + message.body.bytes.size()) +
                             message.envelope.size());
}

void Dispatcher::take_from_lane(const Row& row, bool no_ack) {
  store::List& lane = queue_.lane_of(row);
  if (no_ack) {
    queue_.store().remove(lane, row, store::Standing::waiting);
  } else {
    queue_.retain();
  }
  if (Groups* groups = queue_.groups()) [[unlikely]] {
    if (!no_ack) lane.pick(row);
    return groups->turns().take(no_ack);
  }
  no_ack ? lane.skip_removed() : lane.take();
  if (queue_.settings().quorum) {
    high_in_a_row_ = &lane == queue_.lanes().front() ? 0 : high_in_a_row_ + 1;
  }
}

void Dispatcher::hand_over(Consumer& consumer, Delivery& delivery, Message& message,
                           bool redelivered) {
  const Settings& settings = queue_.settings();
  std::string counted;
  if (redelivered) {
    queue_.count(&Counters::redelivered);
    message.notes.tries = delivery.tries = tries_of(queue_.store(), delivery.row, message);
    if (settings.retry.counts() || delivery.tries.attempts > 0) {
      counted = with_header(message.parsed(), header::kDeliveryCount, delivery.tries.attempts);
      message.properties = counted;
    }
  }
  count_delivery(consumer, message);
  if (consumer.wants_ttl_left) tell_ttl_left(delivery, message, counted);
  if (consumer.is_link) message.properties = counted = with_link_id(queue_, delivery.row, message);
  if (settings.track) {
    delivery.trace = queue_.trace_key(message.parsed());
    queue_.trace(delivery.trace,
                 {.event = Event::delivered, .delivery_count = delivery.tries.attempts});
    if (consumer.no_ack) queue_.trace(delivery.trace, {Event::acked});
  }
  take_from_lane(delivery.row, consumer.no_ack);
  if (Pace* pace = queue_.find_pace()) [[unlikely]] {
    pace->on_delivered();
    if (consumer.no_ack) pace->on_acked();
  }
  consumer.deliver(delivery, message, redelivered);
}

void Dispatcher::tell_demand() {
  if (auto* watcher = queue_.broker().registry().watcher()) watcher->on_demand_changed(queue_);
}

Progress Dispatcher::run_readers() {
  Pace* pace = queue_.find_pace();
  if (queue_.deleted() || (pace != nullptr && pace->holds_back())) return Progress::done;
  return queue_.stream()->readers().deliver();
}

[[gnu::flatten]] Progress Dispatcher::run() {
  if (queue_.stream() != nullptr) [[unlikely]] {
    return run_readers();
  }
  if (queue_.settings().federated) [[unlikely]] {
    tell_demand();
  }
  if (returns_expected_ > 0) return Progress::done;
  WorkMeter& meter = queue_.store().meter();
  while (Consumer* consumer = consumers_.next(meter)) {
    const Outcome outcome = take(*consumer);
    // Messages that are held back still count for the length limit.
    if (outcome == Outcome::empty) return trim();
    if (outcome == Outcome::waiting) return Progress::waiting;
    if (outcome == Outcome::taken) consumers_.advance();
    if (meter.slice_is_used()) return next_lane() != nullptr ? Progress::more : Progress::done;
  }
  return consumers_.any_in_turn() ? Progress::more : trim();
}

store::List& Dispatcher::lane_to_trim() const {
  if (queue_.groups() != nullptr) {
    // Priorities have no effect, so the oldest goes. A lane that is being read is waited for.
    return **std::ranges::min_element(queue_.lanes(), {}, [](store::List* lane) {
      if (lane->waiting().count == 0) return store::kLastPlace.id;
      const Row* front = lane->front();
      return front != nullptr ? front->id : MessageId{};
    });
  }
  store::List& normal = *queue_.lanes().front();
  return queue_.settings().quorum && normal.waiting().count > 0 ? normal : *next_lane();
}

Progress Dispatcher::trim() {
  const Settings& settings = queue_.settings();
  if (!settings.limited() || settings.overflow != Overflow::drop_head) return Progress::done;
  for (bool first = true; queue_.is_over_limit({}); first = false) {
    if (!first && queue_.store().meter().slice_is_used()) return Progress::more;
    store::List& lane = lane_to_trim();
    const Row* front = lane.front();
    if (front == nullptr || !end_waiting(queue_, lane, Row(*front), Reason::maxlen)) {
      return Progress::waiting;
    }
  }
  return Progress::done;
}

}  // namespace waybill::broker
