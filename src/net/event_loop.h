#pragma once

#include <sys/epoll.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "base/descriptor.h"

namespace waybill::net {

/// Tells the core thread which descriptors are ready, and runs on it what other threads post.
/// It reports readiness and reads nothing, so that all connections can share one input buffer.
class EventLoop {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;

    /// It must stay alive until all events of that wait have been handed out.
    virtual void on_ready(std::uint32_t events) = 0;
  };

  /// Waits for a tick, until it is called or destroyed.
  class TickWaiter : public boost::intrusive::list_base_hook<
                         boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    virtual ~TickWaiter() = default;

    /// Like a watcher, it only takes note.
    virtual void on_tick() = 0;
  };

  /// How long after the first waiter a tick comes. All that have joined it by then share it.
  static constexpr std::chrono::microseconds kTick{300};

  EventLoop();

  /// Watching ends when the descriptor is closed.
  void watch(int fd, std::uint32_t events, Watcher& watcher);
  void rewatch(int fd, std::uint32_t events, Watcher& watcher);
  void forget(int fd) { control(EPOLL_CTL_DEL, fd, 0, nullptr); }

  void call_at_tick(TickWaiter& waiter);
  [[nodiscard]] bool awaits_tick() const { return !tick_waiters_.empty(); }
  /// Ticks now, whatever the time.
  void tick();

  /// Waits at most `timeout`, and ticks if that is due. The events are valid until the next wait.
  [[nodiscard]] std::span<const epoll_event> wait(std::chrono::nanoseconds timeout);
  static void hand_out(std::span<const epoll_event> events);

  /// Any thread may call these. After `close`, what is posted is destroyed without being run.
  void post(std::function<void()> work);
  void wake();

  void run_posted();
  void close();
  void reopen();

 private:
  void control(int operation, int fd, std::uint32_t events, Watcher* watcher);
  [[nodiscard]] int poll(std::chrono::nanoseconds timeout);

  Descriptor epoll_;
  Descriptor bell_;
  std::array<epoll_event, 256> events_{};
  boost::intrusive::list<TickWaiter, boost::intrusive::constant_time_size<false>> tick_waiters_;
  std::chrono::steady_clock::time_point tick_at_;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  bool closed_ = false;
};

}  // namespace waybill::net
