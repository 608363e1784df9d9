#include "net/busy_polling.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace waybill::net {

std::span<const epoll_event> BusyPolling::wait(std::chrono::nanoseconds timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds kPollingMax = std::chrono::microseconds(200);
  if (timeout.count() <= 0 || loop_.awaits_tick()) return loop_.wait(timeout);
  const auto start = Clock::now();
  if (start < batching_until_) return loop_.wait(timeout);
  const auto polls_until = start + std::min(timeout, kPollingMax);
  while (trial_.is_on() && Clock::now() < polls_until) {
    std::this_thread::yield();
    if (const auto events = loop_.wait({}); !events.empty()) return events;
  }
  const auto events = loop_.wait(timeout - (Clock::now() - start));
  woke_soon_ |= !events.empty() && Clock::now() < polls_until;
  return events;
}

void BusyPolling::on_read(RateTrial::Time now, std::uint64_t bytes) {
  // Beside the work on a read of this size, waking costs little.
  constexpr std::uint64_t kBatchBytes = 128U << 10U;
  if (bytes >= kBatchBytes) batching_until_ = now + std::chrono::milliseconds(2);
  trial_.add(now, bytes, std::exchange(woke_soon_, false));
}

}  // namespace waybill::net
