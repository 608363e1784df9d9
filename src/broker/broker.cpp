#include "broker/broker.h"

#include <algorithm>
#include <array>
#include <boost/container/small_vector.hpp>
#include <ranges>

#include "broker/definitions.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kReturnsPerSlice = 2048;

/// The two clocks are read one after the other, so a smaller difference may be no step.
constexpr Duration kClockStepMin = std::chrono::seconds(1);

/// Nothing is ever published to it. It exists for the definitions and programs that bind to it.
constexpr std::string_view kTraceExchange = "amq.rabbitmq.trace";

constexpr std::array<std::array<std::string_view, 2>, 7> kStandardExchanges = {{
    {"", "direct"},
    {"amq.direct", "direct"},
    {"amq.fanout", "fanout"},
    {"amq.topic", "topic"},
    {"amq.headers", "headers"},
    {"amq.match", "headers"},
    {kTraceExchange, "topic"},
}};

/// Requeues what needs no move, and returns the rest, oldest first.
boost::container::small_vector<const Delivery*, 4> put_back(std::span<const Delivery> deliveries,
                                                            Return how) {
  boost::container::small_vector<const Delivery*, 4> moving;
  // Newest first, so that each goes to the very front of its queue.
  for (const Delivery& delivery : std::views::reverse(deliveries)) {
    if (!delivery.queue->put_back(delivery, how)) moving.push_back(&delivery);
  }
  std::ranges::reverse(moving);
  return moving;
}

}  // namespace

std::string_view standard_exchange_type(std::string_view name) {
  const auto* found =
      std::ranges::find(kStandardExchanges, name, [](const auto& entry) { return entry[0]; });
  return found != kStandardExchanges.end() ? (*found)[1] : "";
}

Broker::Broker(store::Store& store, const Options& options, WallTime now)
    : store_(store),
      options_(options),
      now_(now),
      started_at_(now),
      timers_(*this),
      users_([&store](auto key, auto value) { Definitions::save_access(store, key, value); }) {
  is_new_ = !Definitions::load(*this);
  if (!is_new_) return;
  Definitions::mark_set_up(store);
  put_vhost("/", {.description = "Default virtual host"});
}

Broker::~Broker() = default;

std::uint64_t Broker::random() {
  return raw(store::hash_key(store::bytes_of(++draws_), options_.seed).high);
}

double Broker::chance() { return static_cast<double>(random() >> 11U) * 0x1p-53; }

ObjectId Broker::new_object_id() {
  while (true) {
    const ObjectId id = random() >> (64 - kObjectIdBits);
    if (!holders_.contains(id)) return id;
  }
}

Vhost* Broker::find_vhost(std::string_view name) const {
  const auto found = vhosts_.find(name);
  return found == vhosts_.end() ? nullptr : found->second.get();
}

Holder* Broker::find_holder(ObjectId id) const {
  const auto found = holders_.find(id);
  return found == holders_.end() ? nullptr : found->second;
}

Vhost& Broker::add_vhost(ObjectId id, std::string name, Vhost::Info info) {
  auto vhost = std::make_unique<Vhost>(*this, id, name, std::move(info));
  return *(vhosts_[std::move(name)] = std::move(vhost));
}

Vhost& Broker::put_vhost(std::string_view name, Vhost::Info info) {
  Vhost* vhost = find_vhost(name);
  if (vhost == nullptr) {
    vhost = &add_vhost(new_object_id(), std::string(name), {});
    for (const auto& [exchange, type] : kStandardExchanges) {
      (void)vhost->declare_exchange({.name = std::string(exchange),
                                     .type = std::string(type),
                                     .durable = true,
                                     .internal = exchange == kTraceExchange});
    }
  }
  vhost->info = std::move(info);
  Definitions::save(*vhost);
  return *vhost;
}

void Broker::delete_vhost(Vhost& vhost) {
  if (on_deleting_vhost) on_deleting_vhost(vhost);
  vhost.clear();
  Definitions::erase(vhost);
  users_.forget_vhost(vhost.name());
  vhosts_.erase(vhosts_.find(vhost.name()));
}

void Broker::enrol(Holder& holder) { holders_.emplace(holder.id(), &holder); }

void Broker::bury(std::unique_ptr<Holder> holder) {
  holders_.erase(holder->id());
  buried_.push_back(std::move(holder));
  ++topology_version;
}

std::uint64_t Broker::give_back(std::span<const Delivery> deliveries, Return how) {
  const auto moving = put_back(deliveries, how);
  if (moving.empty()) return 0;
  for (const Delivery* delivery : moving) returning_.push_back({*delivery, how});
  const std::uint64_t through = returns_made_ + returning_.size();
  move_returns(std::min(moving.size(), kReturnsPerSlice), false);
  return through;
}

void Broker::give_back_now(std::span<const Delivery> deliveries, Return how) {
  for (const Delivery* delivery : put_back(deliveries, how)) move_back({*delivery, how});
}

void Broker::finish_returns() { move_returns(returning_.size(), true); }

void Broker::move_back(const Returned& returned) {
  returned.delivery.queue->move_back(returned.delivery, returned.how);
  settle_urgent();
}

void Broker::move_returns(std::size_t count, bool always) {
  for (; count > 0 && !returning_.empty() && (always || !overloaded()); --count) {
    const Returned returned = returning_.front();
    returning_.pop_front();
    ++returns_made_;
    move_back(returned);
  }
  wants_turn_ |= count == 0 && !returning_.empty();
}

void Broker::set_time(WallTime now, Duration uptime) {
  const Duration step = (now - now_) - (uptime - uptime_);
  now_ = now;
  uptime_ = uptime;
  activity_.set_time(uptime);
  if (step > -kClockStepMin) return;
  // Timers go by the wall clock, so one for `x-expires` would now be late by the step.
  for (const auto& [id, holder] : holders_) {
    if (holder->settings().expires) timers_.ask_again(*holder);
  }
}

void Broker::when_committed(std::function<void()> then) {
  awaiting_commit_.emplace_back(store_.request_sync(), std::move(then));
}

[[gnu::noinline]] void Broker::settle() {
  // Dead-lettering can add to the list while it is walked.
  for (std::size_t next = 0; next < runnable_.size(); ++next) {
    Queue& queue = *runnable_[next];
    const Progress progress = queue.deleted() ? Progress::done : queue.run();
    queue.runnable = progress != Progress::done;
    if (queue.runnable) put_off_.push_back(&queue);
    wants_turn_ |= progress == Progress::more;
  }
  runnable_.clear();
  urgent_ = false;
}

void Broker::run_tasks() {
  for (Task& task : std::exchange(tasks_, {})) {
    const Progress progress = overloaded() ? Progress::waiting : task();
    if (progress != Progress::done) tasks_.push_back(std::move(task));
    wants_turn_ |= progress == Progress::more;
  }
}

void Broker::run() {
  // Clients that wait for these moves go on in the next turn.
  const auto returns_before = returns_made_;
  move_returns(kReturnsPerSlice, false);
  wants_turn_ |= returns_made_ != returns_before;
  settle();
  const bool was_catching_up = catching_up();
  timers_at_ = timers_.run();
  wants_turn_ |= was_catching_up && !catching_up();
  run_tasks();
  settle();
  spared_queues_.release_emptied();
}

WallTime Broker::end_turn() {
  while (!awaiting_commit_.empty() && awaiting_commit_.front().first <= store_.commit_offset()) {
    const auto then = std::move(awaiting_commit_.front().second);
    awaiting_commit_.pop_front();
    then();
  }
  const bool more = std::exchange(wants_turn_, false) || !runnable_.empty();
  runnable_.insert(runnable_.end(), put_off_.begin(), put_off_.end());
  put_off_.clear();
  if (!buried_.empty()) {
    std::erase_if(runnable_, [](const Queue* queue) { return queue->deleted(); });
    std::erase_if(buried_, [](const auto& holder) { return !holder->in_use_elsewhere(); });
  }
  const bool was_congested = store_.congested();
  const bool was_overloaded = overloaded();
  const WallTime store_at = store_.end_turn(now_);
  const bool relieved = (was_congested && !store_.congested()) || (was_overloaded && !overloaded());
  return more || relieved ? now_ : std::min({store_at, timers_at_, timers_.earliest_new()});
}

}  // namespace waybill::broker
