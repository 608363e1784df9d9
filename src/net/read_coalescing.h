#pragma once

#include <cstddef>
#include <cstdint>

#include "net/event_loop.h"
#include "net/rate_trial.h"
#include "net/stream.h"

namespace waybill::net {

/// Lets a busy socket rest until the loop's next tick, so that one read takes many messages.
///
/// Most clients write each message by itself, and waking for each costs far more than the message
/// does. A client that waits for answers would be slowed, so rests go on only while it keeps
/// its rate. Other sockets are read at once. Only the loop's thread may use it.
class ReadCoalescing final : private EventLoop::TickWaiter {
 public:
  /// `watcher` is told that the socket is readable when a rest ends, whether it is or not.
  ReadCoalescing(EventLoop& loop, const Stream& stream, EventLoop::Watcher& watcher)
      : loop_(loop), watcher_(watcher), stream_(stream) {}

  /// Call it after each read, which `is_full` if it may have left some. True if the socket rests.
  bool on_read(RateTrial::Time now, std::size_t bytes, bool is_full);

 private:
  void on_tick() override;
  void set_resting(bool rests);

  EventLoop& loop_;
  EventLoop::Watcher& watcher_;
  const Stream& stream_;
  std::uint64_t sent_at_last_read_ = 0;
  bool rests_ = false;
  bool offered_ = false;  ///< At the last tick, and not read since.
  RateTrial::Time last_read_;
  RateTrial trial_{0.95};
};

}  // namespace waybill::net
