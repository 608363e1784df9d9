#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

namespace waybill {

/// Holds values until they are due, for work that needs no broker and need not survive a restart.
///
/// Values come out in due order, and those with one due time in the order they were put. Every
/// call is safe on any thread. Of the threads waiting in `take`, one sleeps until the head is due
/// and the others until they are woken, so a deadline wakes one thread. The queue must outlive
/// the calls: `close` it, join the takers, and then destroy it.
template <typename T, typename Clock = std::chrono::steady_clock>
class DelayQueue {
 public:
  using Duration = typename Clock::duration;
  using Time = typename Clock::time_point;

  /// Names one value, for `cancel`.
  struct Ticket {
    Time due{};
    std::uint64_t serial = 0;

    auto operator<=>(const Ticket&) const = default;
  };

  /// Neither blocks. Each is empty, and drops the value, if the queue is closed.
  std::optional<Ticket> put_after(Duration delay, T value) {
    return put_at(from_now(delay), std::move(value));
  }
  std::optional<Ticket> put_at(Time due, T value) {
    const std::lock_guard lock(mutex_);
    if (closed_) {
      return std::nullopt;
    }
    const Ticket ticket{due, ++serials_};
    const auto place = values_.emplace_hint(values_.end(), ticket, std::move(value));
    if (place == values_.begin()) {
      timekeeper_ = nullptr;  // It is sleeping for too long.
      changed_.notify_one();
    }
    return ticket;
  }

  /// Gives the value back; empty if it was already taken or cancelled. Works after `close` too.
  std::optional<T> cancel(const Ticket& ticket) {
    const std::lock_guard lock(mutex_);
    auto node = values_.extract(ticket);
    return node ? std::optional<T>(std::move(node.mapped())) : std::nullopt;
  }

  /// Blocks until a value is due. Empty once the queue is closed and nothing is due.
  [[nodiscard]] std::optional<T> take() { return take_until(Time::max()); }

  /// The same, and also empty after `timeout`. Zero never blocks.
  [[nodiscard]] std::optional<T> take_for(Duration timeout) {
    return take_until(from_now(timeout));
  }

  [[nodiscard]] std::optional<T> take_until(Time deadline) {
    std::unique_lock lock(mutex_);
    std::optional<T> value;
    while (true) {
      const Time now = Clock::now();
      if (!values_.empty() && head_due() <= now) {
        value.emplace(std::move(values_.extract(values_.begin()).mapped()));
        break;
      }
      if (closed_ || now >= deadline) {
        break;
      }
      wait(lock, deadline);
    }
    if (timekeeper_ == nullptr && !values_.empty()) {
      changed_.notify_one();
    }
    return value;
  }

  /// Refuses further values and wakes every taker.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  /// Counts values that are not yet due, too.
  [[nodiscard]] std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return values_.size();
  }

 private:
  static Time from_now(Duration wait) {
    const Time now = Clock::now();
    return wait > Time::max() - now ? Time::max() : now + wait;
  }

  [[nodiscard]] Time head_due() const { return values_.begin()->first.due; }

  void wait(std::unique_lock<std::mutex>& lock, Time deadline) {
    if (timekeeper_ == nullptr && !values_.empty()) {
      timekeeper_ = &lock;
      deadline = std::min(deadline, head_due());
    }
    if (deadline == Time::max()) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, deadline);
    }
    if (timekeeper_ == &lock) {
      timekeeper_ = nullptr;
    }
  }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Ticket, T> values_;
  std::uint64_t serials_ = 0;
  /// Identifies the call that is sleeping until the head is due. It wakes another when it leaves.
  const void* timekeeper_ = nullptr;
  bool closed_ = false;
};

}  // namespace waybill
