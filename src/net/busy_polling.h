#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "net/event_loop.h"
#include "net/rate_trial.h"

namespace waybill::net {

/// Polls for a moment before the loop goes to sleep, for as long as that makes clients faster.
///
/// Waking a thread is about half the round trip of a client that awaits each answer. For any other
/// load polling would only burn the core.
class BusyPolling {
 public:
  explicit BusyPolling(EventLoop& loop) : loop_(loop) {}

  /// As `EventLoop::wait`.
  [[nodiscard]] std::span<const epoll_event> wait(std::chrono::nanoseconds timeout);

  void on_read(RateTrial::Time now, std::uint64_t bytes);

 private:
  EventLoop& loop_;
  RateTrial trial_{1.2};
  RateTrial::Time batching_until_;
  bool woke_soon_ = false;  ///< Since the last read.
};

}  // namespace waybill::net
