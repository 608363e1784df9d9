#include "broker/queues/pace.h"

#include <cmath>

#include "base/log.h"
#include "broker/broker.h"
#include "broker/definitions.h"

namespace waybill::broker {
namespace {

constexpr Duration kDefaultBreakerWait = std::chrono::seconds(10);
/// A high rate is served in batches of up to this many microseconds, which its burst allows.
constexpr double kPacedBatchMax = 1000;

}  // namespace

Pace::Pace(Queue& queue, WallTime paused_until)
    : queue_(queue), rule_(queue.settings().pace), paused_until_(paused_until) {}

bool Pace::is_paused() const { return paused_until_ > queue_.broker().now(); }

double Pace::now() const { return static_cast<double>(queue_.broker().uptime().count()); }

QueueState Pace::state() const {
  if (is_paused()) return QueueState::paused;
  return waiting_since_ ? QueueState::tripped : QueueState::running;
}

[[gnu::noinline]] bool Pace::holds_back() {
  Broker& broker = queue_.broker();
  if (rule_.in_flight_max && queue_.unacked().count >= rule_.in_flight_max) return true;
  if (paused_until_ == kNever) return true;
  Duration wait = std::max({paused_until_, queue_.lent_until(), broker.now()}) - broker.now();
  if (waiting_since_) {
    const Duration probe_at = *waiting_since_ + rule_.breaker_wait.value_or(kDefaultBreakerWait);
    wait = std::max(wait, probe_at - broker.uptime());
  }
  if (const double early = limit_ ? limit_->allowed_from(due_) - now() : 0; early > 0) {
    const double batch = std::min(limit_->tolerance() / 4, kPacedBatchMax);
    wait = std::max(wait, Duration(static_cast<std::int64_t>(std::ceil(early + batch))));
  }
  if (wait <= Duration{}) return false;
  broker.scheduler().wake_by(queue_.dispatcher(), broker.now() + wait);
  return true;
}

[[gnu::noinline]] void Pace::on_delivered() {
  if (limit_) due_ = limit_->after(due_, now());
  if (!waiting_since_) return;
  has_probed_ = true;
  wait_for_probe();
}

void Pace::wait_for_probe() { waiting_since_ = queue_.broker().uptime(); }

[[gnu::noinline]] void Pace::on_acked() {
  failures_ = 0;
  if (waiting_since_) close_breaker();
  if (rule_.in_flight_max) queue_.dispatcher().on_grown();
}

void Pace::on_returned(bool failed) {
  if (rule_.in_flight_max) queue_.dispatcher().on_grown();
  if (!failed || rule_.breaker_failures == 0) return;
  if (has_probed_) wait_for_probe();
  if (++failures_ < rule_.breaker_failures || waiting_since_) return;
  wait_for_probe();
  log::warn("the breaker of {} has tripped after {} failures in a row", queue_.label(), failures_);
}

void Pace::close_breaker() {
  if (waiting_since_) log::info("the breaker of {} has closed", queue_.label());
  failures_ = 0;
  waiting_since_.reset();
  has_probed_ = false;
  queue_.dispatcher().wake();
}

void Pace::on_settings_changed() {
  const auto before = std::exchange(limit_, std::nullopt);
  if (rule_.rate) limit_.emplace(*rule_.rate, rule_.burst);
  if (before && limit_ && due_ > now()) {
    // What has been used of the burst stays used, and comes back at the new rate.
    const double owed = (due_ - now()) / before->interval() * limit_->interval();
    due_ = now() + std::min(owed, limit_->tolerance() + limit_->interval());
  } else if (!limit_) {
    due_ = std::numeric_limits<double>::lowest();
  }
  if (rule_.breaker_failures == 0) close_breaker();
  queue_.dispatcher().wake();
}

void Pace::pause(WallTime until) {
  paused_until_ = until;
  Definitions::save_pause(queue_, until);
  queue_.dispatcher().wake();
}

void Pace::resume() {
  pause({});
  close_breaker();
}

}  // namespace waybill::broker
