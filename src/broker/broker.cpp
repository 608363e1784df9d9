#include "broker/broker.h"

#include <algorithm>
#include <array>

#include "broker/cluster_name.h"
#include "broker/definitions.h"
#include "broker/holder_walk.h"

namespace waybill::broker {
namespace {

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

}  // namespace

std::string_view standard_exchange_type(std::string_view name) {
  const auto* found =
      std::ranges::find(kStandardExchanges, name, [](const auto& entry) { return entry[0]; });
  return found != kStandardExchanges.end() ? (*found)[1] : "";
}

Broker::Broker(store::Store& store, const Options& options, WallTime now)
    : store_(store),
      options_(options),
      now_(options.test_clock_start.value_or(now)),
      test_clock_(options.has_test_clock ? std::make_unique<TestClock>(*this, now_) : nullptr),
      random_(options.seed),
      users_([&store](auto key, auto value) { Definitions::save_access(store, key, value); }),
      scheduler_(store.meter()) {
  is_new_ = !Definitions::load(*this);
  ensure_cluster_id(*this);
  events_.attach();
  users_.on_change([this](const access::Users::Change& change) { events_.on_change(change); });
  if (!is_new_) return;
  Definitions::mark_set_up(store);
  if (test_clock_) Definitions::allow_test_clock(store);
  put_vhost("/", {.description = "Default virtual host"});
}

Broker::~Broker() = default;

Vhost* Broker::find_vhost(std::string_view name) const {
  const auto found = vhosts_.find(name);
  return found == vhosts_.end() ? nullptr : found->second.get();
}

Vhost& Broker::add_vhost(ObjectId id, std::string name, Vhost::Info info) {
  auto vhost = std::make_shared<Vhost>(*this, id, name, std::move(info));
  return *(vhosts_[std::move(name)] = std::move(vhost));
}

Vhost& Broker::put_vhost(std::string_view name, Vhost::Info info) {
  Vhost* vhost = find_vhost(name);
  if (vhost != nullptr && vhost->info_ != info) {
    vhost->info_ = std::move(info);
    events_.emit("vhost.updated", *vhost);
  } else if (vhost == nullptr) {
    vhost = &add_vhost(registry_.new_id(), std::string(name), std::move(info));
    events_.emit("vhost.created", *vhost);
    for (const auto& [exchange, type] : kStandardExchanges) {
      (void)vhost->declare_exchange({.name = std::string(exchange),
                                     .type = std::string(type),
                                     .durable = true,
                                     .internal = exchange == kTraceExchange});
    }
    if (name == kEventVhost) events_.attach();
  }
  Definitions::save(*vhost);
  return *vhost;
}

void Broker::delete_vhost(Vhost& vhost) {
  const auto owned = vhosts_.extract(vhosts_.find(vhost.name()));
  vhost.deleted_ = true;
  if (vhost.name() == kEventVhost) events_.attach();
  events_.emit("vhost.deleted", vhost);
  if (on_deleting_vhost_) on_deleting_vhost_(vhost);
  users_.forget_vhost(vhost.name());
  vhost.removal_.remove_all();
}

void Broker::when_committed(std::function<void()> then) {
  awaiting_commit_.emplace_back(store_.request_sync(), std::move(then));
}

void Broker::set_time(WallTime now, Duration uptime) {
  if (test_clock_) {
    test_clock_->set_real_uptime(uptime);
    now = test_clock_->now();
    uptime = test_clock_->uptime();
  }
  const Duration step = (now - now_) - (uptime - uptime_);
  now_ = now;
  uptime_ = uptime;
  sampler_.set_time(uptime);
  if (step >= kClockStepMin) resumed_at_ = now;
  if (step > -kClockStepMin) return;
  // Timers go by the wall clock, so one for `x-expires` or a rate would now be late by the step.
  for (const auto& [name, vhost] : vhosts_) {
    visit_in_slices(*vhost, [](Holder& holder) {
      if (holder.settings().expires) holder.vhost().timers().ask_again(holder);
      if (holder.kind() == Kind::queue) static_cast<Queue&>(holder).dispatcher().wake();
    });
  }
}

void Broker::run() {
  scheduler_.run_urgent();
  for (const Stage stage : {Stage::returns, Stage::timers, Stage::background, Stage::deliveries}) {
    scheduler_.run(stage, now_);
  }
  spared_queues_.release_emptied();
  if (test_clock_) test_clock_->go_on();
}

WallTime Broker::end_turn() {
  while (!awaiting_commit_.empty() && awaiting_commit_.front().first <= store_.commit_offset()) {
    const auto then = std::move(awaiting_commit_.front().second);
    awaiting_commit_.pop_front();
    then();
  }
  registry_.end_turn();
  const auto level = [&congestion = store_.congestion()] {
    return congestion.exceeds(2) ? 2 : congestion.exceeds(1) ? 1 : 0;
  };
  const int level_before = level();
  const WallTime store_at = store_.end_turn(store_time()) + (now_ - store_time());
  const bool relieved = level() < level_before;
  return relieved ? now_ : std::min(store_at, scheduler_.next_turn(now_));
}

void Broker::finish_returns() {
  moves_.finish();
  while (scheduler_.has_tasks(Stage::returns)) scheduler_.run(Stage::returns, now_);
}

}  // namespace waybill::broker
