#include "broker/timers/test_clock.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/timers/run_count.h"

namespace waybill::broker {
namespace {

constexpr Work kRunCountWork = 200'000;
/// Steady traffic would keep deliveries busy for ever.
constexpr int kTurnsForDeliveriesMax = 100;

}  // namespace

TestClock::TestClock(Broker& broker, WallTime start) : broker_(broker), start_(start) {}

TestClock::~TestClock() = default;

void TestClock::set_real_uptime(Duration uptime) {
  real_uptime_ = uptime;
  if (!count_) uptime_ = real_uptime_ + skipped_;
}

void TestClock::advance(Duration by, Done done) {
  advances_.push_back({by, std::move(done)});
  broker_.scheduler().ask_for_turn_by(broker_.now());
}

bool TestClock::is_settled() {
  Scheduler& scheduler = broker_.scheduler();
  // These ask for their own turns.
  if (scheduler.has_tasks(Stage::timers) || scheduler.has_tasks(Stage::returns)) return false;
  scheduler.ask_for_turn_by(broker_.now());
  if (scheduler.first_wake() <= broker_.now()) return false;
  return !scheduler.has_tasks(Stage::deliveries) || ++turns_given_ > kTurnsForDeliveriesMax;
}

void TestClock::go_on() {
  if (advances_.empty() || !is_settled()) return;
  Advance& advance = advances_.front();
  if (!advance.checked) return check(advance);
  if (advance.left == Duration::zero()) return finish({});
  const Duration skip = std::min(advance.left, broker_.scheduler().first_wake() - broker_.now());
  advance.left -= skip;
  skipped_ += skip;
  turns_given_ = 0;
}

void TestClock::check(Advance& advance) {
  if (advance.left > kLatest - now()) {
    return finish(fail(Fault::invalid, "'by' would take the clock past the year 3000"));
  }
  if (!count_) {
    count_ = std::make_unique<RunCount>(broker_, now() + advance.left, kRunsPerAdvanceMax);
  }
  const WorkMeter::Slice slice(broker_.meter(), kRunCountWork);
  if (count_->run() != Progress::done) return;
  advance.checked = true;
  if (std::exchange(count_, nullptr)->is_over_limit()) {
    finish(fail(Fault::invalid, "'by' covers more than {} runs of recurring messages",
                kRunsPerAdvanceMax));
  }
}

void TestClock::finish(Result<> result) {
  broker_.when_committed(
      [done = std::move(advances_.front().done), result = std::move(result)] { done(result); });
  advances_.pop_front();
}

}  // namespace waybill::broker
