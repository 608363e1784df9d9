#include "cli/bench/loop.h"

#include <sys/epoll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <utility>

namespace waybill::bench {

void throw_if_stopped(const Target& target) {
  if (target.stop.stop_requested()) {
    throw std::runtime_error("interrupted");
  }
}

Loop::Loop(const Target& target) : target_(target), epoll_(epoll_create1(EPOLL_CLOEXEC), "epoll") {
  // The default slack of 50 µs would be counted as the broker's latency.
  prctl(PR_SET_TIMERSLACK, 1UL);
}

void Loop::add(Peer& peer) { watch(EPOLL_CTL_ADD, entries_.emplace_back(Entry{&peer})); }

void Loop::remove(Peer& peer) {
  Entry& entry = *std::ranges::find(entries_, &peer, &Entry::peer);
  watch(EPOLL_CTL_DEL, entry);
  entry.peer = nullptr;
}

void Loop::watch(int operation, const Entry& entry) {
  epoll_event event{.events = EPOLLIN | (entry.waits_for_room ? EPOLLOUT : 0U),
                    .data = {.u64 = static_cast<std::uint64_t>(&entry - entries_.data())}};
  if (epoll_ctl(epoll_.get(), operation, entry.peer->socket().fd(), &event) != 0) {
    throw_errno("epoll");
  }
}

bool Loop::run_until(const std::function<bool()>& done, Clock::duration expected_silence) {
  Time last_progress = Clock::now();
  while (true) {
    const Time wake_at = write_all();
    if (done()) {
      return true;
    }
    throw_if_stopped(target_);
    if (read_all(wake_at) || wake_at != Time::max()) {
      last_progress = Clock::now();
    } else if (Clock::now() - last_progress > target_.timeout + expected_silence) {
      return false;
    }
  }
}

Time Loop::write_all() {
  Time wake_at = Time::max();
  for (Entry& entry : entries_) {
    if (entry.peer == nullptr || (entry.waits_for_room && !std::exchange(entry.has_room, false))) {
      continue;
    }
    const Peer::Wish wish = entry.peer->write();
    wake_at = std::min(wake_at, wish.wake_at);
    if (std::exchange(entry.waits_for_room, wish.to_write) != wish.to_write) {
      watch(EPOLL_CTL_MOD, entry);
    }
  }
  return wake_at;
}

bool Loop::read_all(Time deadline) {
  constexpr std::chrono::nanoseconds kStopCheckInterval = std::chrono::milliseconds(100);
  const Time now = Clock::now();
  const timespec timeout{0, (std::clamp(deadline, now, now + kStopCheckInterval) - now).count()};
  std::array<epoll_event, 256> events;
  const int count = epoll_pwait2(epoll_.get(), events.data(), events.size(), &timeout, nullptr);
  if (count < 0 && errno != EINTR) {
    throw_errno("epoll");
  }
  for (const epoll_event& event : std::span(events.data(), std::max(count, 0))) {
    Entry& entry = entries_[event.data.u64];
    entry.has_room = (event.events & EPOLLOUT) != 0;
    if (event.events != EPOLLOUT) {
      entry.peer->read();
    }
  }
  return count > 0;
}

}  // namespace waybill::bench
