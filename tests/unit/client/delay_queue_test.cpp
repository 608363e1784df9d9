#include "waybill/delay_queue.h"

#include <gtest/gtest.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

namespace waybill {
namespace {

using namespace std::chrono_literals;

struct HandClock : std::chrono::steady_clock {
  // Waits go by the real clock, so a deadline an hour from this one must not be past on that.
  static inline std::atomic<time_point> time{steady_clock::now()};
  static inline std::atomic<int> readings = 0;

  static time_point now() {
    ++readings;
    return time;
  }
};

TEST(DelayQueue, GivesValuesInDueOrderAndNeverEarly) {
  DelayQueue<char, HandClock> queue;
  queue.put_after(2s, 'c');
  queue.put_after(1s, 'a');
  queue.put_after(1s, 'b');
  queue.put_after(HandClock::duration::max(), 'z');
  HandClock::time = HandClock::now() + 1s - 1ns;
  EXPECT_EQ(queue.take_for(0s), std::nullopt);
  HandClock::time = HandClock::now() + 1ns;
  EXPECT_EQ(queue.take(), 'a');
  EXPECT_EQ(queue.take(), 'b');
  EXPECT_EQ(queue.take_for(0s), std::nullopt);
  EXPECT_EQ(queue.size(), 2);
}

TEST(DelayQueue, CancelGivesTheValueBackOnce) {
  DelayQueue<std::unique_ptr<int>> queue;
  const auto ticket = queue.put_after(0s, std::make_unique<int>(7));
  EXPECT_EQ(*queue.cancel(*ticket).value(), 7);
  EXPECT_FALSE(queue.cancel(*ticket));
  EXPECT_FALSE(queue.take_for(1ms));
}

TEST(DelayQueue, CloseWakesEveryTakerAndKeepsWhatIsDue) {
  DelayQueue<int> queue;
  queue.put_after(1h, 1);
  std::vector<std::jthread> takers;
  for (int count = 0; count < 4; ++count) {
    takers.emplace_back([&] { EXPECT_EQ(queue.take(), std::nullopt); });
  }
  queue.close();
  takers.clear();
  EXPECT_FALSE(queue.put_after(0s, 2));

  DelayQueue<int> due;
  due.put_after(0s, 3);
  due.close();
  EXPECT_EQ(due.take(), 3);
}

TEST(DelayQueue, AnEarlierValueWakesOnlyOneOfManyTakers) {
  constexpr int taker_count = 16;
  DelayQueue<int, HandClock> queue;
  const auto now = HandClock::now();
  queue.put_at(now + 1h, 1);
  HandClock::readings = 0;
  std::atomic<int> taken = 0;
  std::vector<std::jthread> takers;
  for (int count = 0; count < taker_count; ++count) {
    takers.emplace_back([&] { taken += queue.take().value_or(0); });
  }
  while (HandClock::readings < taker_count) {
    std::this_thread::yield();
  }
  queue.put_at(now, 2);
  while (taken == 0) {
    std::this_thread::yield();
  }
  EXPECT_LT(HandClock::readings, 2 * taker_count);  // A taker reads the clock each time it wakes.
  queue.close();
  takers.clear();
  EXPECT_EQ(taken, 2);
}

TEST(DelayQueue, EachValueIsTakenOrCancelledExactlyOnce) {
  constexpr int count = 5'000;
  using Clock = std::chrono::steady_clock;
  DelayQueue<Clock::time_point> queue;
  std::atomic<int> left = count;
  const auto account = [&] {
    if (--left == 0) {
      queue.close();
    }
  };
  std::vector<std::jthread> takers;
  // Impatient takers keep handing over the job of watching the head.
  takers.emplace_back([&] {
    while (left > count / 2) {
      if (queue.take_for(50us)) {
        account();
      }
    }
  });
  for (int number = 0; number < 3; ++number) {
    takers.emplace_back([&] {
      for (; const auto due = queue.take(); account()) {
        EXPECT_LE(*due, Clock::now());
      }
    });
  }
  for (int number = 0; number < count; ++number) {
    const auto due = Clock::now() + number * 7'919 % 30'000 * 1us;
    const auto ticket = queue.put_at(due, due);
    if (number % 5 == 0 && queue.cancel(*ticket)) {
      account();
    }
  }
  takers.clear();
  EXPECT_EQ(left, 0);
}

}  // namespace
}  // namespace waybill
