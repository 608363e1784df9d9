#include "broker/queues/expiry.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/queues/dead_letters.h"
#include "broker/queues/redelivery.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kRowsPerReview = 256;
/// With less to live, a message must reach a waiting consumer before the clock is read again.
constexpr Duration kUrgentLifetime = std::chrono::milliseconds(100);

}  // namespace

/// Lists a ready message a second time, by when it expires.
struct Expiry::Entry {
  Row message;  ///< With its stamp only if the entry is for the queue's TTL.
  WallTime at;

  [[nodiscard]] static Entry for_own_ttl(Row message, WallTime at) {
    message.stamp = 0;
    return {message, at};
  }
  [[nodiscard]] bool is_for_queue_ttl() const { return message.stamp != 0; }

  [[nodiscard]] static Entry from_row(const Queue& queue, const Row& row) {
    return {queue.row_of_entry(row), time_of(row.rank)};
  }
  [[nodiscard]] Row to_row(const Queue& queue) const {
    return entry_for(message, queue.list_id(Area::expiries), ticks(at));
  }
};

WallTime own_deadline(const Row& row, const amqp::Properties& properties) {
  const auto lifetime =
      properties.expiration ? parse_expiration(*properties.expiration) : std::nullopt;
  return lifetime ? time_of(row.stamp) + *lifetime : kNever;
}

Expiry::Expiry(Queue& queue)
    : queue_(queue),
      settings_(queue.settings()),
      entries_(queue.store().find_list(queue.list_id(Area::expiries))),
      known_ttl_(settings_.message_ttl) {}

void Expiry::on_ready(const Row& row, const amqp::Properties& properties) {
  const WallTime own = own_deadline(row, properties);
  const WallTime common = queue_deadline(row);
  if (std::min(own, common) - queue_.broker().now() < kUrgentLifetime &&
      queue_.consumers().any_in_turn()) {
    queue_.dispatcher().hurry();
  }
  if (own != kNever) add(Entry::for_own_ttl(row, own));
  if (common == kNever) return;
  if (row.stamp < queue_.lane_of(row).highest_stamp() && common < own) {
    add({row, common});
  } else {
    queue_.vhost().timers().wake_by(queue_, {ticks(common), row.id});
  }
}

void Expiry::on_put_back(const Delivery& delivery) {
  const WallTime deadline = deadline_of(delivery);
  if (settings_.message_ttl) {
    queue_.vhost().timers().wake_by(queue_, {ticks(deadline), delivery.row.id});
  }
  // The clock has been set back, and its entry may have fired while it was away.
  if (deadline > expired_through_) return;
  add(deadline == delivery.expires_at ? Entry::for_own_ttl(delivery.row, deadline)
                                      : Entry{delivery.row, deadline});
}

void Expiry::add(const Entry& entry) {
  store::Store& store = queue_.store();
  const Row row = entry.to_row(queue_);
  if (entries_ == nullptr) entries_ = &store.list(row.list);
  store.add_entry(*entries_, row);
  queue_.vhost().timers().wake_by(queue_, row.place());
}

void Expiry::close() {
  if (entries_ != nullptr) queue_.store().close(*std::exchange(entries_, nullptr));
}

void Expiry::consider(Due& due) const {
  if (entries_ != nullptr) {
    due.consider(Due::What::expiry_entry, *entries_, [](const Row& row) { return row.rank; });
  }
  for (store::List* lane : queue_.lanes()) {
    if (!settings_.message_ttl || lane->waiting().count == 0) continue;
    due.consider(Due::What::expiry, *lane,
                 [this](const Row& row) { return ticks(queue_deadline(row)); });
  }
}

bool Expiry::fire(const Due& due) {
  if (due.what == Due::What::expiry_entry) return expire(Entry::from_row(queue_, due.row));
  return end_waiting(queue_, *due.list, due.row, Reason::expired);
}

bool Expiry::expire(const Entry& entry) {
  const Row& row = entry.message;
  const WallTime now = queue_.broker().now();
  // A policy may have lengthened the queue's TTL since the entry was added.
  const WallTime deadline = entry.is_for_queue_ttl() ? queue_deadline(row) : entry.at;
  if (deadline <= now && queue_.lane_of(row).is_waiting(row)) {
    return end_waiting(queue_, *entries_, row, Reason::expired);
  }
  // One that a consumer has at this moment expires if it comes back.
  expired_through_ = std::max(expired_through_, entry.at);
  entries_->pass();
  if (deadline > now && deadline != kNever) add({row, deadline});
  return true;
}

void Expiry::on_settings_changed() {
  const auto before = std::exchange(known_ttl_, settings_.message_ttl);
  const bool shortened = known_ttl_ && (!before || known_ttl_ < before);
  // A failure note makes a retry on any queue, and the first one makes this list.
  if (!shortened || queue_.store().find_list(queue_.list_id(Area::scheduled)) == nullptr) return;
  Broker& broker = queue_.broker();
  auto slice = [&broker, id = queue_.id(), place = Review()]() mutable {
    auto* queue = static_cast<Queue*>(broker.registry().find(id));
    return queue != nullptr ? queue->expiry().review(place) : Progress::done;
  };
  broker.scheduler().start(Stage::background, queue_.vhost().id(), std::move(slice));
}

Progress Expiry::review(Review& review) {
  const auto lanes = queue_.lanes();
  if (review.list > lanes.size() || !settings_.message_ttl) return Progress::done;
  store::List& list = review.list == 0 ? queue_.scheduled().list() : *lanes[review.list - 1];
  const store::Page page = list.browse(review.after, kRowsPerReview, IfCold::defer);
  queue_.store().meter().add(cost::kLookUp + (page.rows.size() * cost::kRow));
  for (const Row& row : page.rows) {
    const WallTime deadline = queue_deadline(row);
    if (review.list > 0) {
      if (row.stamp < review.highest_stamp) add({row, deadline});
      review.highest_stamp = std::max(review.highest_stamp, row.stamp);
    } else if (row.stamp != 0 && ticks(deadline) < row.rank && !reschedule_retry(row)) {
      return Progress::waiting;
    }
    review.after = row.place();
  }
  review.after = page.reached;
  if (page.at_end) review = {review.list + 1};
  return page.deferred ? Progress::waiting : Progress::more;
}

bool Expiry::reschedule_retry(const Row& row) {
  return queue_.broker().moves().attempt([&] {
    const auto message = read_head(queue_.store(), row, IfCold::defer);
    if (!message) return false;
    queue_.scheduled().remove(row, *message);
    message->damaged ? queue_.parked().add_damaged(*message, row)
                     : schedule_retry(queue_, row, *message, queue_deadline(row));
    return true;
  });
}

}  // namespace waybill::broker
