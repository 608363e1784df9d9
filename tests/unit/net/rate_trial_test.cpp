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
  const auto on_at = now;
  while (trial.is_on()) trial.add(now += 50us, 100, true);
  EXPECT_LT(now - on_at, 20ms);
}

TEST(RateTrial, EndsWhenAPublisherTurnsToConsuming) {
  RateTrial trial(0.95);
  RateTrial::Time now(1h);
  while (!trial.is_on()) trial.add(now += 20us, 100, true, 10);
  const auto on_at = now;
  while (trial.is_on()) trial.add(now += 300us, 20, true, 50'000);
  EXPECT_LT(now - on_at, 20ms);
}

TEST(RateTrial, TheFirstIsShort) {
  RateTrial trial(0.95);
  RateTrial::Time now(1h);
  while (!trial.is_on()) trial.add(now += 20us, 100, true);
  const auto on_at = now;
  while (trial.is_on()) trial.add(now += 20us, 100, true);
  EXPECT_LT(now - on_at, 20ms);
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
