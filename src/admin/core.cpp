#include "admin/core.h"

#include "admin/refusal.h"

namespace waybill::admin {
namespace {

/// What work counts as if it does not count itself: some checks of rights, and a little JSON.
constexpr Work kRequestWork = 5 * cost::kObject;
constexpr Work kStepWork = 3 * cost::kLookUp;
/// While nothing can be committed, changes must not take up every thread that could tell why.
constexpr int kStalledChangesMax = 4;
constexpr auto kStalledCommitWait = std::chrono::seconds(5);
/// A throttle remembers only about a second, so little is lost with it.
constexpr std::size_t kThrottlesMax = 1000;

/// An HTTP thread serves one request at a time.
thread_local std::string_view calling_user;

}  // namespace

using broker::Progress;

Core::Caller::Caller(const std::string& user) { calling_user = user; }
Core::Caller::~Caller() { calling_user = {}; }

Progress Core::take_steps(const Step& step) const {
  WorkMeter& meter = broker().meter();
  do {
    meter.add(kStepWork);
    if (!step()) return Progress::done;
  } while (!meter.slice_is_used());
  return Progress::more;
}

store::Throttle& Core::throttle_of(const std::string& user) {
  if (throttles_.size() > kThrottlesMax) throttles_.clear();
  return throttles_.try_emplace(user, broker().store().congestion()).first->second;
}

std::shared_ptr<const void> Core::try_begin_import() {
  if (!import_.expired()) return nullptr;
  auto token = std::make_shared<bool>();
  import_ = token;
  return token;
}

void Core::look(const std::function<void()>& work) {
  await([&](const Done& done) {
    work();
    done();
  });
}

void Core::look_in_slices(const Slice& slice) {
  wait([&](const SharedWaiter& waiter) {
    const Progress progress = slice();
    if (progress == Progress::done) finish(*waiter);
    return progress;
  });
}

void Core::look_in_steps(const Step& step) {
  look_in_slices([&] { return take_steps(step); });
}

void Core::change(const std::function<void()>& work, Change kind) {
  change_in_slices(
      [&] {
        work();
        return Progress::done;
      },
      kind);
}

void Core::change_in_slices(const Slice& slice, Change kind) {
  wait([&](const SharedWaiter& waiter) {
    if (!waiter->changes) admit_change(*waiter, kind);
    const Progress progress = slice();
    if (progress == Progress::done) finish_when_committed(waiter, kind);
    return progress;
  });
}

void Core::await(const std::function<void(Done)>& start) {
  wait([&](const SharedWaiter& waiter) {
    start([this, waiter] { finish(*waiter); });
    return Progress::done;
  });
}

void Core::await_change(const std::function<void(Done)>& start, Change kind) {
  wait([&](const SharedWaiter& waiter) {
    admit_change(*waiter, kind);
    start([this, waiter] { finish(*waiter); });
    return Progress::done;
  });
}

void Core::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

bool Core::stopped() {
  const std::lock_guard lock(mutex_);
  return stopped_;
}

void Core::wait(const std::function<Progress(const SharedWaiter&)>& slice) {
  const auto waiter = std::make_shared<Waiter>();
  // Once its waiter is finished, the caller's variables are gone. So the task has its own copies.
  const auto task = [this, &slice, waiter, user = std::string(calling_user)] {
    const broker::Events::Actor actor(broker().events(), user);
    try {
      const Progress progress = slice(waiter);
      if (progress == Progress::done) broker().meter().add(kRequestWork);
      return progress;
    } catch (const store::StoreError&) {
      throw;  // The broker cannot go on.
    } catch (const std::exception&) {
      waiter->thrown = std::current_exception();
    }
    broker().meter().add(kRequestWork);
    finish(*waiter);
    return Progress::done;
  };
  std::unique_lock lock(mutex_);
  // After a stop, the server may have another broker, which would run work that nobody waits for.
  if (!stopped_) {
    server_.post([this, task] { broker().scheduler().start(broker::Stage::background, {}, task); });
  }
  const auto has_ended = [&] { return waiter->done || stopped_; };
  changed_.wait(lock, [&] { return has_ended() || waiter->gives_up_at; });
  if (waiter->gives_up_at && !changed_.wait_until(lock, *waiter->gives_up_at, has_ended)) {
    throw unavailable("the change is made, but is not safe on disk yet; see the log");
  }
  if (!waiter->done) throw unavailable("the broker is stopping, or no longer leads");
  if (waiter->thrown) std::rethrow_exception(std::exchange(waiter->thrown, nullptr));
}

bool Core::has_too_many_stalled() const {
  return uncommitted_changes_ > kStalledChangesMax && broker().store().stalled();
}

void Core::admit_change(Waiter& waiter, Change kind) {
  ++uncommitted_changes_;
  waiter.changes = true;
  if (kind == Change::ordinary && has_too_many_stalled()) {
    throw unavailable("changes cannot be made safe now; see the log");
  }
}

void Core::finish_when_committed(const SharedWaiter& waiter, Change kind) {
  broker().when_committed([this, waiter] { finish(*waiter); });
  if (kind == Change::frees_space && has_too_many_stalled()) {
    const std::lock_guard lock(mutex_);
    waiter->gives_up_at = std::chrono::steady_clock::now() + kStalledCommitWait;
    changed_.notify_all();
  }
}

void Core::finish(Waiter& waiter) {
  uncommitted_changes_ -= waiter.changes ? 1 : 0;
  const std::lock_guard lock(mutex_);
  waiter.done = true;
  changed_.notify_all();
}

}  // namespace waybill::admin
