// What time does to a queue: TTLs, the release of scheduled messages, and `x-expires`.

#include "broker/broker.h"
#include "broker/queues/queue.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

/// An expiry entry's stamp holds its message's lane. Above that, if the expiry entry is for the
/// queue's TTL, it holds since when the message has been ready.
constexpr int kExpiryLaneBits = 8;

constexpr std::size_t kRowsPerReview = 512;

}  // namespace

[[gnu::noinline]] WallTime Queue::own_deadline(const Row& row, const amqp::Properties& properties) {
  const auto lifetime =
      properties.expiration ? parse_expiration(*properties.expiration) : std::nullopt;
  return lifetime ? time_of(row.stamp) + *lifetime : kNever;
}

[[gnu::noinline]] void Queue::set_expiry(const Row& row, const amqp::Properties& properties) {
  const WallTime own = own_deadline(row, properties);
  const WallTime common = queue_deadline(row);
  // A consumer that is waiting must get it before the clock is read again.
  if (std::min(own, common) - broker_.now() < std::chrono::milliseconds(100)) broker_.note_urgent();
  if (own != kNever) add_expiry_entry(row, own, 0);
  if (common == kNever) return;
  if (row.stamp < lane_of(row).highest_stamp() && common < own) {
    add_expiry_entry(row, common, row.stamp);
  } else {
    broker_.timers().wake_by(*this, {ticks(common), row.id});
  }
}

void Queue::add_expiry_entry(const Row& row, WallTime at, std::int64_t ready_since) {
  Row entry = row;
  entry.list = list_id(Area::expiries);
  entry.rank = ticks(at);
  entry.stamp = (ready_since << kExpiryLaneBits) | lane_number(row.list);
  store_.add_expiry_entry(open(expiries_, Area::expiries), entry);
  broker_.timers().wake_by(*this, entry.place());
}

[[gnu::noinline]] bool Queue::kill(const store::List& due_from, const Row& row, Reason reason) {
  note_activity();
  if (!settings_.dead_letter_exchange && !settings_.track) {
    store_.remove(lane_of(row), row, store::Standing::waiting);
    if (reason == Reason::expired) count(&Counters::expired);
    return true;
  }
  const auto message = broker_.overloaded() ? std::nullopt : read_front(due_from, row);
  if (!message) return false;
  store_.remove(lane_of(row), row, store::Standing::waiting);
  dead_letter(*message, reason, row.durable());
  return true;
}

bool Queue::expire(const Row& entry) {
  Row row = entry;
  row.list = lanes_[entry.stamp & ((1 << kExpiryLaneBits) - 1)]->id();
  row.rank = 0;
  row.stamp = entry.stamp >> kExpiryLaneBits;
  // A policy may have lengthened the queue's TTL since the expiry entry was set.
  const WallTime deadline = row.stamp == 0 ? time_of(entry.rank) : queue_deadline(row);
  if (deadline <= broker_.now() && lane_of(row).is_waiting(row)) {
    return kill(*expiries_, row, Reason::expired);
  }
  // One that a consumer has at this moment expires if it comes back.
  expired_through_ = std::max(expired_through_, time_of(entry.rank));
  expiries_->pass();
  if (deadline > broker_.now() && deadline != kNever) add_expiry_entry(row, deadline, row.stamp);
  return true;
}

void Queue::release(const Row& row, const Message& message) {
  if (row.stamp == 0) {
    const amqp::Properties properties = message.parsed();
    if (!find_header(properties, header::kScheduleKey)) {
      return make_ready(message, broker_.now(), row.durable());
    }
    Message unkeyed = message;
    const std::string edited = without_header(properties, header::kScheduleKey);
    unkeyed.properties = edited;
    return make_ready(unkeyed, broker_.now(), row.durable());
  }
  // A retry, whose stamp says since when its TTL has been running.
  const WallTime deadline = std::min(own_deadline(row, message.parsed()), queue_deadline(row));
  if (deadline <= broker_.now()) {
    dead_letter(message, Reason::expired, row.durable());
  } else if (time_of(message.notes.retry_at) > broker_.now()) {
    schedule_retry(row, message, deadline);
  } else {
    make_ready(message, time_of(row.stamp), row.durable());
  }
}

void Queue::start_ttl_review() {
  broker_.start([&broker = broker_, id = id(), review = TtlReview()]() mutable {
    auto* queue = static_cast<Queue*>(broker.find_holder(id));
    return queue != nullptr ? queue->review_ttl(review) : Progress::done;
  });
}

Queue::Progress Queue::review_ttl(TtlReview& review) {
  if (review.list > lanes_.size() || !settings_.message_ttl) return Progress::done;
  store::List& list = review.list == 0 ? scheduled_list() : *lanes_[review.list - 1];
  const store::Page page = list.browse(review.after, kRowsPerReview, IfCold::defer);
  for (const Row& row : page.rows) {
    const WallTime deadline = queue_deadline(row);
    if (review.list > 0) {
      if (row.stamp < review.highest_stamp) add_expiry_entry(row, deadline, row.stamp);
      review.highest_stamp = std::max(review.highest_stamp, row.stamp);
    } else if (row.stamp != 0 && ticks(deadline) < row.rank) {
      const auto message = broker_.overloaded() ? std::nullopt : read(row, IfCold::defer);
      if (!message) return Progress::waiting;
      store_.remove(list, row, store::Standing::waiting);
      schedule_retry(row, *message, deadline);
    }
    review.after = row.place();
  }
  review.after = page.reached;
  if (page.at_end) review = {review.list + 1};
  return page.deferred ? Progress::waiting : Progress::more;
}

void Queue::touch() {
  last_used_ = broker_.uptime();
  if (settings_.expires)
    broker_.timers().wake_by(*this, {ticks(broker_.now() + *settings_.expires)});
}

void Queue::consider_disuse(Due& due) const {
  if (!settings_.expires || !consumers_.all().empty() || scheduled().count + parked().count > 0)
    return;
  const Duration left = last_used_ + *settings_.expires - broker_.uptime();
  const Place at{ticks(broker_.now() + left), store::kLastPlace.id - 1};
  if (at < due.at) due = {Due::What::disuse, at};
}

Due Queue::next_due() {
  Due due = Holder::next_due();
  if (expiries_ != nullptr) {
    due.consider(Due::What::expiry_entry, *expiries_, [](const Row& row) { return row.rank; });
  }
  for (store::List* lane : lanes_) {
    if (!settings_.message_ttl || lane->waiting().count == 0) continue;
    due.consider(Due::What::expiry, *lane,
                 [this](const Row& row) { return ticks(queue_deadline(row)); });
  }
  consider_disuse(due);
  return due;
}

bool Queue::fire(const Due& due) {
  switch (due.what) {
    case Due::What::expiry_entry:
      return expire(due.row);
    case Due::What::expiry:
      return kill(*due.list, due.row, Reason::expired);
    case Due::What::disuse:
      vhost().delete_queue(*this);
      return true;
    default:
      return Holder::fire(due);
  }
}

}  // namespace waybill::broker
