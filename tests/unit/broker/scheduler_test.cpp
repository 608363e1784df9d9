#include "broker/scheduler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;

/// Has some steps to do, of a microsecond each.
struct Chore final : Task {
  Chore(WorkMeter& meter, ObjectId vhost, std::uint64_t steps, Stage stage = Stage::deliveries)
      : Task(stage, vhost), meter(meter), left(steps) {}

  Progress run() override {
    ++runs;
    meter.add(1000);
    if (blocked) return Progress::waiting;
    for (; --left > 0 && !meter.slice_is_used();) meter.add(1000);
    return left > 0 ? Progress::more : Progress::done;
  }

  WorkMeter& meter;
  std::uint64_t left;
  std::uint64_t runs = 0;
  bool blocked = false;
};

class Scheduling : public testing::Test {
 protected:
  static constexpr std::uint64_t kEndless = 1'000'000'000;

  Chore& add(std::uint64_t vhost, std::uint64_t steps, Scheduler::Size size) {
    Chore& chore = chores_.emplace_back(meter_, ObjectId{vhost}, steps);
    scheduler_.wake(chore, size);
    return chore;
  }
  /// Returns the work that it did.
  Work turn() {
    const Work before = meter_.done();
    for (std::size_t stage = 0; stage < kStages; ++stage) scheduler_.run(Stage(stage), now_);
    return meter_.done() - before;
  }

  WorkMeter meter_;
  Scheduler scheduler_{meter_};
  std::deque<Chore> chores_;
  WallTime now_ = time_of(1'000'000);
};

TEST_F(Scheduling, ATurnIsShortHoweverManyTasksHaveMoreAndEachGetsOn) {
  for (int task = 0; task < 1000; ++task) add(task % 50, kEndless, Scheduler::Size::lengthy);
  for (int turns = 0; turns < 100; ++turns) ASSERT_LT(turn(), 950'000);
  EXPECT_THAT(chores_, testing::Each(testing::Field(&Chore::runs, testing::Gt(0))));
  EXPECT_EQ(scheduler_.next_turn(now_), now_);
}

TEST_F(Scheduling, AQuickTaskIsDoneInItsFirstTurnAmongAThousandLongOnes) {
  for (int task = 0; task < 1000; ++task) add(1, kEndless, Scheduler::Size::lengthy);
  turn();
  const Chore& quick = add(1, 3, Scheduler::Size::quick);
  turn();
  EXPECT_EQ(quick.left, 0);
}

TEST_F(Scheduling, ABurstOfRequestsBorrowsFromDeliveriesButLastingLoadDoesNot) {
  const Chore& delivering = add(1, kEndless, Scheduler::Size::lengthy);
  for (int task = 0; task < 10'000; ++task) {
    scheduler_.wake(chores_.emplace_back(meter_, ObjectId{1}, 10, Stage::input));
  }
  const auto delivered_in_a_turn = [&] {
    const std::uint64_t before = delivering.left;
    EXPECT_LT(turn(), 1'400'000);
    return before - delivering.left;
  };
  EXPECT_NEAR(delivered_in_a_turn(), 200, 5);
  EXPECT_EQ(chores_[110].left, 0);
  for (int turns = 0; turns < 20; ++turns) delivered_in_a_turn();
  EXPECT_NEAR(delivered_in_a_turn(), 900, 5);
}

TEST_F(Scheduling, ManyQuickTasksDoNotEachWaitForASliceOfALongOne) {
  for (int task = 0; task < 100; ++task) add(1, kEndless, Scheduler::Size::lengthy);
  for (int task = 0; task < 200; ++task) add(1, 1, Scheduler::Size::quick);
  turn();
  EXPECT_EQ(chores_.back().left, 0);
}

TEST_F(Scheduling, AVhostWithOneTaskGetsAsMuchAsOneWithAThousand) {
  for (int task = 0; task < 1000; ++task) add(1, kEndless, Scheduler::Size::lengthy);
  const Chore& lone = add(2, kEndless, Scheduler::Size::lengthy);
  Work all = 0;
  for (int turns = 0; turns < 100; ++turns) all += turn();
  EXPECT_GT((kEndless - lone.left) * 1000, all * 45 / 100);
}

TEST_F(Scheduling, ABusyStageTakesNothingFromAnother) {
  Chore input(meter_, {}, kEndless, Stage::input);
  scheduler_.wake(input);
  const Chore& delivery = add(0, 500, Scheduler::Size::lengthy);
  turn();
  EXPECT_EQ(delivery.left, 0);
}

TEST_F(Scheduling, ManyWaitingTasksLetTheLoopSleepAndAreAllTriedAgain) {
  for (int task = 0; task < 5000; ++task) add(1, 1, Scheduler::Size::quick).blocked = true;
  const auto run_until_idle = [this] {
    for (int turns = 0; turns == 0 || scheduler_.next_turn(now_) == now_; ++turns) {
      ASSERT_LT(turns, 100);
      ASSERT_LT(turn(), 950'000);
    }
  };
  run_until_idle();
  for (Chore& chore : chores_) chore.blocked = false;
  run_until_idle();
  EXPECT_FALSE(scheduler_.has_tasks(Stage::deliveries));
}

TEST_F(Scheduling, ATaskWakesAtTheEarliestTimeAskedForAndNotBefore) {
  Chore chore(meter_, {}, 1);
  for (const auto wait : {3s, 2s, 5s}) scheduler_.wake_by(chore, now_ + wait);
  EXPECT_EQ(scheduler_.next_turn(now_), now_ + 2s);
  now_ += 2s - 1us;
  turn();
  EXPECT_EQ(chore.runs, 0);
  now_ += 1us;
  turn();
  EXPECT_EQ(chore.runs, 1);
  EXPECT_EQ(scheduler_.next_turn(now_), kNever);
}

TEST_F(Scheduling, ADestroyedTaskIsForgotten) {
  scheduler_.wake_by(add(1, kEndless, Scheduler::Size::quick), now_ + 1s);
  chores_.clear();
  EXPECT_EQ(turn(), 0);
  EXPECT_EQ(scheduler_.next_turn(now_), kNever);
}

}  // namespace
}  // namespace waybill::broker
