#include "net/rate_trial.h"

#include <gtest/gtest.h>

namespace waybill::net {
namespace {

using namespace std::chrono_literals;

/// The share of a minute for which it is on, with a client that sends after those gaps.
double share_on(double multiple_min, std::chrono::microseconds gap_off,
                std::chrono::microseconds gap_on) {
  RateTrial trial(multiple_min);
  const RateTrial::Time start(1h);
  std::chrono::duration<double> on{};
  for (auto now = start; now < start + 1min;) {
    const auto gap = trial.is_on() ? gap_on : gap_off;
    if (trial.is_on()) on += gap;
    trial.add(now += gap, 100, true);
  }
  return on / 1min;
}

/// How long the trial that is on lasts, with the same read after each `gap`.
RateTrial::Time::duration time_on(RateTrial& trial, RateTrial::Time now,
                                  std::chrono::microseconds gap, std::uint64_t bytes = 100,
                                  std::uint64_t bytes_sent = 0) {
  const auto start = now;
  while (trial.is_on()) trial.add(now += gap, bytes, true, bytes_sent);
  return now - start;
}

TEST(RateTrial, StaysOnWhileClientsKeepUp) {
  EXPECT_GT(share_on(0.95, 50us, 50us), 0.95);
  EXPECT_GT(share_on(1.2, 100us, 50us), 0.95);
}

TEST(RateTrial, IsSeldomOnWhereItSlowsClients) { EXPECT_LT(share_on(0.95, 30us, 330us), 0.005); }

TEST(RateTrial, IsSeldomOnWhereItOughtToGainAndDoesNot) {
  EXPECT_LT(share_on(1.2, 100us, 100us), 0.02);
}

TEST(RateTrial, IsNeverOnWhileThereIsLittleToDo) { EXPECT_EQ(share_on(0.95, 1ms, 1ms), 0); }

TEST(RateTrial, ASlowStartExcusesNoSlowing) {
  RateTrial trial(0.95);
  const RateTrial::Time start(1h);
  auto now = start;
  while (now < start + 15ms) trial.add(now += 200us, 100, true);
  while (!trial.is_on()) trial.add(now += 20us, 100, true);
  EXPECT_LT(time_on(trial, now, 50us), 10ms);
}

TEST(RateTrial, EndsWhenAPublisherTurnsToConsuming) {
  RateTrial trial(0.95);
  RateTrial::Time now(1h);
  while (!trial.is_on()) trial.add(now += 20us, 100, true, 10);
  EXPECT_LT(time_on(trial, now, 300us, 20, 50'000), 10ms);
}

TEST(RateTrial, TheFirstIsShort) {
  RateTrial trial(0.95);
  RateTrial::Time now(1h);
  while (!trial.is_on()) trial.add(now += 20us, 100, true);
  EXPECT_LT(time_on(trial, now, 20us), 20ms);
}

TEST(RateTrial, ASilenceIsNoFailure) {
  RateTrial trial(0.95);
  RateTrial::Time now(1h);
  while (!trial.is_on()) trial.add(now += 20us, 100, true);
  trial.add(now + 300ms, 100, true);
  EXPECT_TRUE(trial.is_on());
}

}  // namespace
}  // namespace waybill::net
