#include "broker/queues/queue.h"

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/groups/groups.h"
#include "broker/queues/dead_letters.h"
#include "broker/queues/error_texts.h"
#include "broker/queues/redelivery.h"
#include "broker/routing/directives.h"
#include "broker/streams/stream.h"

namespace waybill::broker {

Queue::Queue(Vhost& vhost, ObjectId id, Declaration declaration)
    : Holder(vhost, Kind::queue, id, std::move(declaration)), last_used_(broker().uptime()) {
  const int lanes = settings().quorum ? 2 : settings().max_priority + 1;
  for (int lane = 0; lane < lanes; ++lane) {
    lanes_.push_back(&store().list(list_id(Area(static_cast<int>(Area::ready) + lane))));
  }
  store().meter().add(lanes_.size() * cost::kLookUp);
  if (settings().stream) stream_ = std::make_unique<Stream>(*this);
  if (const WallTime until = Definitions::pause_of(*this); until != WallTime{}) {
    pace_ = std::make_unique<Pace>(*this, until);
  }
  if (store().find_list(list_id(Area::errors)) != nullptr) (void)error_texts();
}

Queue::~Queue() = default;

Pace& Queue::pace() {
  if (!pace_) pace_ = std::make_unique<Pace>(*this, WallTime{});
  return *pace_;
}

ErrorTexts& Queue::error_texts() {
  if (!error_texts_) error_texts_ = std::make_unique<ErrorTexts>(*this);
  return *error_texts_;
}

void Queue::add_to_group(const Row& row, const Message& message,
                         const amqp::Properties& properties) {
  groups_->on_added(row, message, properties);
}

store::Copy Queue::copy_in_stream() const { return stream_->next_copy(broker().now()); }

void Queue::add_to_stream(const Row& row, const amqp::Properties& properties) {
  stream_->on_added(row);
  add_keys(row, properties);
}

void Queue::on_acked(const Row& row) {
  if (groups_) groups_->on_settled(row, false);
  if (pace_) pace_->on_acked();
}

void Queue::on_parked(const Row& row, const Message& message) {
  if (groups_) groups_->on_added(row, message, message.parsed());
}

void Queue::on_removed(const Row& row, const Message& message) {
  if (groups_) groups_->on_removed(row, message);
}

const RequeueLoop* Queue::requeue_loop() const { return requeue_watch_.loop(broker().now()); }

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

void Queue::touch() {
  last_used_ = broker().uptime();
  if (const auto unused_for = settings().expires; unused_for && !deleted()) {
    vhost().timers().wake_by(*this, {ticks(broker().now() + *unused_for)});
  }
}

void Queue::make_ready(const Message& message, WallTime since, bool durable) {
  note_activity();
  const amqp::Properties properties = message.parsed();
  const store::Copy copy = ready_copy(properties, since);
  on_ready(message.add_to(store(), {&copy, 1}, durable), message, properties);
}

std::uint64_t Queue::purge() {
  note_activity();
  const auto purged = ready().count;
  for (store::List* lane : lanes_) store().purge(*lane);
  scheduled().purge();
  if (groups_) Groups::regroup(*this, groups_);
  store().meter().add(cost::kObject);
  return purged;
}

Skip Queue::replay(const Row& row, const Message& message) {
  return replay_parked(*this, row, message);
}

void Queue::release(const Row& row, const Message& message) {
  if (row.stamp != 0) return release_retry(*this, row, message);
  const amqp::Properties properties = message.parsed();
  Message unkeyed = message;
  std::string edited;
  if (find_header(properties, header::kScheduleKey)) {
    unkeyed.properties = edited = without_header(properties, header::kScheduleKey);
  }
  make_ready(unkeyed, broker().now(), row.durable());
}

void Queue::consider_disuse(Due& due) const {
  if (!settings().expires || !consumers().empty() ||
      scheduled().tally().count + parked().tally().count > 0) {
    return;
  }
  const Duration left = last_used_ + *settings().expires - broker().uptime();
  const Place at{ticks(broker().now() + left), store::kLastPlace.id - 1};
  if (at < due.at) due = {Due::What::disuse, at};
}

Due Queue::next_due() {
  Due due = Holder::next_due();
  expiry_.consider(due);
  consider_disuse(due);
  return due;
}

bool Queue::fire(const Due& due) {
  switch (due.what) {
    case Due::What::expiry_entry:
    case Due::What::expiry:
      return expiry_.fire(due);
    case Due::What::disuse:
      vhost().delete_queue(*this);
      return true;
    default:
      return Holder::fire(due);
  }
}

void Queue::on_settings_changed() {
  Holder::on_settings_changed();
  // Not hurried: one change of policy may put a great many queues over their limits.
  if (settings().limited()) broker().scheduler().wake(dispatcher_);
  expiry_.on_settings_changed();
  if (pace_ || settings().pace.any()) pace().on_settings_changed();
  Groups::update(*this, groups_);
  if (stream_) stream_->retention().on_settings_changed();
}

void Queue::on_deleted() {
  Holder::on_deleted();
  Groups::remove(*this, groups_);
  if (pace_) Definitions::save_pause(*this, {});
  if (!std::exchange(lineages_, {}).empty()) Definitions::save_lineages(*this);
  if (error_texts_) std::exchange(error_texts_, nullptr)->close();
  for (store::List* lane : std::exchange(lanes_, {})) store().close(*lane);
  expiry_.close();
  if (stream_) stream_->close();
  dispatcher_.cancel();
}

}  // namespace waybill::broker
