#include "net/read_coalescing.h"

#include <sys/socket.h>

#include <utility>

namespace waybill::net {
namespace {

/// A read is quick if it follows the last within this time.
constexpr std::chrono::microseconds kQuickGap{60};
/// A read of this size, or one that answers so much, is worth its system calls.
constexpr std::size_t kAmpleBytes = 8U << 10U;
/// So much wakes the loop even during a rest, before it can fill the socket.
constexpr int kRestingBytesMax = 48U << 10U;

}  // namespace

bool ReadCoalescing::on_read(RateTrial::Time now, std::size_t bytes, bool is_full) {
  offered_ = false;
  bool is_quick = false;
  if (bytes > 0) {
    const auto sent =
        stream_.bytes_sent() - std::exchange(sent_at_last_read_, stream_.bytes_sent());
    is_quick = now - std::exchange(last_read_, now) < kQuickGap && bytes + sent < kAmpleBytes;
    trial_.add(now, bytes, is_quick, sent);
  }
  set_resting(trial_.is_on() && bytes > 0 && !is_full && (rests_ || is_quick));
  if (rests_) loop_.call_at_tick(*this);
  return rests_;
}

void ReadCoalescing::on_tick() {
  // A reader that has other things to do gets ordinary events again.
  if (std::exchange(offered_, true)) set_resting(false);
  if (!rests_) return;
  loop_.call_at_tick(*this);
  watcher_.on_ready(EPOLLIN);
}

/// With a low-water mark, unlike with no watch, the kernel goes on acknowledging what arrives.
/// Lowering it reports the bytes that are there.
void ReadCoalescing::set_resting(bool rests) {
  if (std::exchange(rests_, rests) == rests) return;
  const int mark = rests ? kRestingBytesMax : 1;
  ::setsockopt(stream_.fd(), SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
}

}  // namespace waybill::net
