#include "admin/core.h"

#include "admin/refusal.h"

namespace waybill::admin {

void Core::look(const std::function<void()>& work) {
  await([&](const Done& done) {
    work();
    done();
  });
}

void Core::change(const std::function<void()>& work) {
  await_change([&](const Done& done) {
    work();
    broker().when_committed(done);
  });
}

void Core::change_in_slices(const std::function<broker::Progress()>& slice) {
  using Progress = broker::Progress;
  wait([&](Waiter& waiter) {
    admit_change(waiter);
    broker().scheduler().start(broker::Stage::background, {}, [this, &slice, &waiter] {
      Progress progress = Progress::done;
      if (attempt(waiter, [&] { progress = slice(); }) && progress == Progress::done) {
        broker().when_committed([this, &waiter] { finish(waiter); });
      }
      return progress;
    });
  });
}

void Core::await(const std::function<void(Done)>& start) {
  wait([&](Waiter& waiter) { start([this, &waiter] { finish(waiter); }); });
}

void Core::await_change(const std::function<void(Done)>& start) {
  wait([&](Waiter& waiter) {
    admit_change(waiter);
    start([this, &waiter] { finish(waiter); });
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

void Core::wait(const std::function<void(Waiter&)>& start) {
  Waiter waiter;
  std::unique_lock lock(mutex_);
  // After a stop, the server may have another broker, which would run work that nobody waits for.
  if (!stopped_) {
    server_.post([this, &start, &waiter] { attempt(waiter, [&] { start(waiter); }); });
  }
  changed_.wait(lock, [&] { return waiter.done || stopped_; });
  if (!waiter.done) {
    throw Refusal(503, "service_unavailable", "the broker is stopping, or no longer leads");
  }
  if (waiter.thrown) {
    std::rethrow_exception(waiter.thrown);
  }
}

/// While nothing can become safe, changes must not take up every thread that could tell why.
void Core::admit_change(Waiter& waiter) {
  constexpr int stalled_changes_max = 4;
  if (uncommitted_changes_ >= stalled_changes_max && broker().store().stalled()) {
    throw Refusal(503, "service_unavailable", "changes cannot be made safe now; see the log");
  }
  ++uncommitted_changes_;
  waiter.changes = true;
}

void Core::finish(Waiter& waiter) {
  uncommitted_changes_ -= waiter.changes ? 1 : 0;
  const std::lock_guard lock(mutex_);
  waiter.done = true;
  changed_.notify_all();
}

bool Core::attempt(Waiter& waiter, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const store::StoreError&) {
    throw;  // The broker cannot go on.
  } catch (const std::exception&) {
    waiter.thrown = std::current_exception();
  }
  finish(waiter);
  return false;
}

}  // namespace waybill::admin
