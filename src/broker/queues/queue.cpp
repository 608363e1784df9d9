#include "broker/queues/queue.h"

#include "broker/broker.h"
#include "broker/routing/directives.h"
#include "wire/amqp091/names.h"

namespace waybill::broker {
namespace {

/// One queue's share of a turn. It exceeds what one read from a publisher can bring.
constexpr std::size_t kDeliveriesPerRun = 8192;
constexpr std::size_t kDeliveredBytesPerRun = 1U << 20U;
constexpr std::size_t kDropsPerRun = 1024;

}  // namespace

Queue::Queue(Vhost& vhost, ObjectId id, Declaration declaration)
    : Holder(vhost, Kind::queue, id, std::move(declaration)),
      expiries_(store_.find_list(list_id(Area::expiries))),
      consumers_(settings_.single_active_consumer),
      last_used_(broker_.uptime()) {
  const int lanes = settings_.quorum ? 2 : settings_.max_priority + 1;
  for (int lane = 0; lane < lanes; ++lane) {
    lanes_.push_back(&store_.list(list_id(Area(static_cast<int>(Area::ready) + lane))));
  }
}

store::Tally Queue::ready() const {
  store::Tally total;
  for (const store::List* lane : lanes_) total += lane->waiting();
  return total;
}

store::Tally Queue::unacked() const {
  store::Tally total;
  for (const store::List* lane : lanes_) total += lane->taken();
  return total;
}

void Queue::make_runnable() {
  if (settings_.limited()) broker_.note_urgent();
  if (!std::exchange(runnable, true)) broker_.add_runnable(*this);
}

Result<> Queue::attach(Consumer& consumer) {
  const auto& others = consumers_.all();
  if ((consumer.exclusive && (!others.empty() || settings_.single_active_consumer)) ||
      (!others.empty() && others.front()->exclusive)) {
    return fail(ReplyCode::access_refused, "{} in exclusive use", label());
  }
  consumer.attached = true;
  consumer.attached_before = store_.next_id();
  consumers_.add(consumer, settings_.quorum);
  make_runnable();
  return {};
}

void Queue::detach(Consumer& consumer) {
  consumers_.remove(consumer);
  touch();
  if (consumers_.any_in_turn()) make_runnable();
}

void Queue::resume(Consumer& consumer) {
  consumers_.resume(consumer);
  make_runnable();
}

store::List* Queue::next_lane() const {
  // A quorum queue lets one normal message through after two of high priority.
  if (high_in_a_row_ >= 2 && lanes_.front()->waiting().count > 0) return lanes_.front();
  for (auto lane = lanes_.rbegin(); lane != lanes_.rend(); ++lane) {
    if ((*lane)->waiting().count > 0) return *lane;
  }
  return nullptr;
}

Queue::Progress Queue::take(Consumer& consumer) {
  for (std::size_t expired = 0; expired < kDropsPerRun; ++expired) {
    store::List* lane = next_lane();
    if (lane == nullptr) return Progress::empty;
    const Row* front = lane->front();
    if (front == nullptr) return Progress::waiting;
    if (!store_.deliverable(*front)) {
      (void)store_.request_sync();
      return Progress::waiting;
    }
    Delivery delivery{this, *front};
    const std::size_t body_bytes = delivery.row.body_bytes;
    const bool whole =
        body_bytes <= Consumer::kAlwaysWholeBytes || consumer.takes_whole(body_bytes);
    auto stream = whole ? nullptr : store_.stream(delivery.row);
    if (!whole && !stream) return Progress::waiting;
    const auto content = whole ? store_.content(delivery.row, IfCold::defer) : stream->head();
    if (content.empty()) {
      store_.read_ahead(lane->window());
      return Progress::waiting;
    }
    Message message = Message::decode(content, whole ? body_bytes : 0);
    if (message.has(Message::kExpires)) {
      delivery.expires_at = own_deadline(delivery.row, message.parsed());
    }
    const WallTime deadline = std::min(delivery.expires_at, queue_deadline(delivery.row));
    // With a TTL of 0, a message is only for a consumer that was waiting when it came.
    if (deadline > broker_.now() ||
        (deadline == broker_.now() && delivery.row.id >= consumer.attached_before)) {
      if (!whole) consumer.body_stream = std::move(stream);
      hand_over(consumer, *lane, delivery, message);
      return Progress::done;
    }
    // What fell due while the broker was down is left to the timers, which keep it in order.
    if (deadline < broker_.started_at() && broker_.catching_up()) return Progress::waiting;
    if (!kill(*lane, delivery.row, Reason::expired)) return Progress::waiting;
  }
  return Progress::more;
}

bool Queue::withholds() const {
  store::List* lane = store_.lacks_mirrors ? next_lane() : nullptr;
  const Row* front = lane != nullptr ? lane->front() : nullptr;
  return front != nullptr && !store_.deliverable(*front);
}

[[gnu::noinline]] void Queue::tell_ttl_left(const Delivery& delivery, Message& message,
                                            std::string& properties) const {
  const WallTime deadline = std::min(delivery.expires_at, queue_deadline(delivery.row));
  if (deadline == kNever) return;
  const auto left = ceil<std::chrono::milliseconds>(deadline - broker_.now());
  properties = with_header(message.parsed(), amqp::kTtlLeftName, left.count());
  message.properties = properties;
}

void Queue::hand_over(Consumer& consumer, store::List& lane, Delivery& delivery, Message& message) {
  const bool redelivered = lane.was_taken(delivery.row) || message.has(Message::kRedelivered);
  std::string counted;
  if (redelivered) {
    count(&Counters::redelivered);
    delivery.tries = tries_of(delivery.row, message);
    if (settings_.retry.counts()) {
      counted = with_header(message.parsed(), header::kDeliveryCount, delivery.tries.attempts);
      message.properties = counted;
    }
  }
  count(&Counters::delivered);
  count(consumer.counter());
  if (consumer.wants_ttl_left) tell_ttl_left(delivery, message, counted);
  if (settings_.track) {
    delivery.trace = trace_key(message.parsed());
    trace(delivery.trace, {.event = Event::delivered, .delivery_count = delivery.tries.attempts});
    if (consumer.no_ack) trace(delivery.trace, {Event::acked});
  }
  if (settings_.quorum) high_in_a_row_ = &lane == lanes_.front() ? 0 : high_in_a_row_ + 1;
  if (consumer.no_ack) {
    store_.remove(lane, delivery.row, store::Standing::waiting);
    lane.skip_removed();
  } else {
    lane.take();
    ++deliveries_;
  }
  broker_.delivered_bytes += delivery.row.record_bytes;
  consumer.deliver(delivery, message, redelivered);
}

[[gnu::flatten]] Queue::Progress Queue::run() {
  const auto bytes_end = broker_.delivered_bytes + kDeliveredBytesPerRun;
  std::size_t delivered = 0;
  while (Consumer* consumer = consumers_.next()) {
    const Progress progress = take(*consumer);
    if (progress == Progress::empty) return Progress::done;
    if (progress != Progress::done) return progress;
    consumers_.advance();
    if (++delivered == kDeliveriesPerRun || broker_.delivered_bytes >= bytes_end) {
      return Progress::more;
    }
  }
  return trim();
}

[[gnu::noinline]] Queue::Progress Queue::trim() {
  if (!settings_.limited() || settings_.overflow != Overflow::drop_head) return Progress::done;
  for (std::size_t dropped = 0; is_over({}); ++dropped) {
    if (dropped == kDropsPerRun) return Progress::more;
    const bool normal_first = settings_.quorum && lanes_.front()->waiting().count > 0;
    store::List& lane = normal_first ? *lanes_.front() : *next_lane();
    const Row* front = lane.front();
    if (front == nullptr || !kill(lane, Row(*front), Reason::maxlen)) return Progress::waiting;
  }
  return Progress::done;
}

std::uint64_t Queue::purge() {
  note_activity();
  const auto purged = ready().count;
  for (store::List* lane : lanes_) store_.purge(*lane);
  if (scheduled().count > 0) {
    store_.purge(*scheduled_);
    on_let_go();
  }
  return purged;
}

void Queue::make_ready(const Message& message, WallTime since, bool durable) {
  note_activity();
  const amqp::Properties properties = message.parsed();
  on_ready(add({&lane_for(properties), 0, ticks(since)}, message, durable), properties);
}

void Queue::on_settings_changed() {
  Holder::on_settings_changed();
  if (settings_.limited()) make_runnable();
  const auto before = std::exchange(known_ttl_, settings_.message_ttl);
  const bool shortened = known_ttl_ && (!before || known_ttl_ < before);
  if (shortened && settings_.retry.has_wait()) start_ttl_review();
}

void Queue::on_deleted() {
  Holder::on_deleted();
  for (store::List* lane : std::exchange(lanes_, {})) store_.close(*lane);
  if (expiries_ != nullptr) store_.close(*std::exchange(expiries_, nullptr));
  const Consumers consumers = std::exchange(consumers_, Consumers(false));
  for (Consumer* consumer : consumers.all()) consumer->on_queue_deleted();
}

}  // namespace waybill::broker
