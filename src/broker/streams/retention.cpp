#include "broker/streams/retention.h"

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/streams/stream.h"

namespace waybill::broker {
namespace {

/// No message is pushed out sooner, or a burst could leave before its readers may see it.
constexpr Duration kShortestStay = std::chrono::milliseconds(500);
/// Removals that are made together take one record.
constexpr Duration kRetentionPause = std::chrono::milliseconds(100);

}  // namespace

Retention::Retention(Stream& stream)
    : Task(Stage::timers, stream.queue().vhost().id()), stream_(stream), queue_(stream.queue()) {}

WallTime Retention::deadline_of(const Row& front) const {
  const Settings& settings = queue_.settings();
  const WallTime arrived = time_of(front.stamp);
  if (stream_.log().waiting().body_bytes > settings.max_bytes) {
    // A clock that has been set back must not let the disk fill.
    return arrived > queue_.broker().now() ? WallTime{} : arrived + kShortestStay;
  }
  return settings.max_age ? arrived + *settings.max_age : kNever;
}

void Retention::sleep_until(WallTime deadline) {
  if (deadline == kNever) return;
  Broker& broker = queue_.broker();
  broker.scheduler().wake_by(*this, std::max(deadline, broker.now() + kRetentionPause));
}

void Retention::on_added(const Row& row) {
  const bool is_over = stream_.log().waiting().body_bytes > queue_.settings().max_bytes;
  sleep_until(is_over ? WallTime{} : deadline_of(row));
}

void Retention::on_settings_changed() {
  const Settings& settings = queue_.settings();
  if (settings.max_age || settings.limited()) queue_.broker().scheduler().wake(*this);
}

void Retention::remove_front(const Row& front) {
  queue_.note_activity();
  store::List& log = stream_.log();
  queue_.store().remove(log, front, store::Standing::waiting);
  queue_.store().meter().add(cost::kRow);
  log.skip_removed();
  // With no message left, a repair would have nothing else to tell the next offset by.
  if (log.waiting().count == 0) Definitions::save(queue_);
}

[[gnu::flatten]] Progress Retention::run() {
  store::List& log = stream_.log();
  while (log.waiting().count > 0) {
    const Row* front = log.front();
    if (front == nullptr) return Progress::waiting;
    if (const WallTime deadline = deadline_of(*front); deadline > queue_.broker().now()) {
      sleep_until(deadline);
      break;
    }
    remove_front(*front);
    if (queue_.store().meter().slice_is_used()) return Progress::more;
  }
  stream_.time_index().trim();
  return Progress::done;
}

}  // namespace waybill::broker
