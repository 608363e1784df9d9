#include "net/event_loop.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace waybill::net {

EventLoop::EventLoop()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance"),
      bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd") {
  // Each write makes a new edge, so the counter never has to be read.
  control(EPOLL_CTL_ADD, bell_.get(), EPOLLIN | EPOLLET, nullptr);
}

void EventLoop::control(int operation, int fd, std::uint32_t events, Watcher* watcher) {
  epoll_event event{events, {.ptr = watcher}};
  if (::epoll_ctl(epoll_.get(), operation, fd, &event) != 0) throw_errno("cannot watch a socket");
}

void EventLoop::watch(int fd, std::uint32_t events, Watcher& watcher) {
  control(EPOLL_CTL_ADD, fd, events, &watcher);
}

void EventLoop::rewatch(int fd, std::uint32_t events, Watcher& watcher) {
  control(EPOLL_CTL_MOD, fd, events, &watcher);
}

void EventLoop::call_at_tick(TickWaiter& waiter) {
  if (tick_waiters_.empty()) tick_at_ = std::chrono::steady_clock::now() + kTick;
  if (!waiter.is_linked()) tick_waiters_.push_back(waiter);
}

void EventLoop::tick() {
  decltype(tick_waiters_) due;
  due.swap(tick_waiters_);
  while (!due.empty()) {
    TickWaiter& waiter = due.front();
    due.pop_front();
    waiter.on_tick();
  }
}

int EventLoop::poll(std::chrono::nanoseconds timeout) {
  // Going to sleep and waking take about this long.
  constexpr std::chrono::microseconds kSleepMin{40};
  constexpr std::chrono::milliseconds kRoundedMin{2};
  auto whole = ceil<std::chrono::milliseconds>(timeout);
  if (timeout < kRoundedMin) whole = {};
  // epoll_wait counts in milliseconds, and epoll_pwait2 needs Linux 5.11.
  if (timeout >= kSleepMin && timeout < kRoundedMin) {
    pollfd any{.fd = epoll_.get(), .events = POLLIN};
    const timespec exact{0, timeout.count()};
    if (const int ready = ::ppoll(&any, 1, &exact, nullptr); ready <= 0) return ready;
  }
  return ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                      static_cast<int>(whole.count()));
}

std::span<const epoll_event> EventLoop::wait(std::chrono::nanoseconds timeout) {
  const auto until_tick = [this] { return tick_at_ - std::chrono::steady_clock::now(); };
  const int count = poll(awaits_tick() ? std::min(timeout, until_tick()) : timeout);
  if (count < 0 && errno != EINTR) throw_errno("cannot wait for sockets");
  if (awaits_tick() && until_tick().count() <= 0) tick();
  return {events_.data(), static_cast<std::size_t>(std::max(count, 0))};
}

void EventLoop::hand_out(std::span<const epoll_event> events) {
  for (const epoll_event& event : events) {
    if (event.data.ptr != nullptr) static_cast<Watcher*>(event.data.ptr)->on_ready(event.events);
  }
}

void EventLoop::post(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    posted_.push_back(std::move(work));
  }
  wake();
}

void EventLoop::wake() { ::eventfd_write(bell_.get(), 1); }

void EventLoop::run_posted() {
  std::unique_lock lock(mutex_);
  const auto posted = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& work : posted) work();
}

void EventLoop::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto dropped = std::exchange(posted_, {});
  lock.unlock();
}

void EventLoop::reopen() {
  const std::lock_guard lock(mutex_);
  closed_ = false;
}

}  // namespace waybill::net
