#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cli/repair/repair.h"
#include "sim/tiny_options.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;

void publish_every_minute(SimBroker& sim, std::string_view body) {
  amqp::TableBuilder headers;
  headers.add("x-schedule-key", "job").add("x-schedule-cron", "@every 1m");
  sim.send(amqp::QueueDeclare{.queue = "q", .durable = true});
  sim.publish({"", "q"}, {.headers = headers.view(), .delivery_mode = 2}, body);
  sim.settle();
}

std::uint64_t runs_in(const SimBroker& sim) {
  return static_cast<Queue&>(sim.holder("q")).ready().count;
}

TEST(ARecurringMessage, RunsExactlyOnceWheneverThePowerFails) {
  const sim::Seeds seeds = sim::seeds(10);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    SimBroker sim(seed);
    sim::Random random(seed);
    publish_every_minute(sim, "m");
    for (std::uint64_t run = 1; run <= 20; ++run) {
      sim.now += 1min;
      for (auto turns = random.below(6); turns > 0; --turns, sim.now += 1ms) sim.turn();
      sim.crash();
      sim.disk.power_on();
      sim.start();
      random.percent(50) ? publish_every_minute(sim, "m") : sim.settle();
      ASSERT_EQ(runs_in(sim), run) << "seed " << seed;
    }
  }
}

TEST(ARecurringMessage, RepeatsNoRunAndFloodsNoQueueWhenTheClockIsSet) {
  SimBroker sim;
  publish_every_minute(sim, "m");
  sim.advance(3min);
  sim.step_clock(-2min);
  sim.advance(2min);
  EXPECT_EQ(runs_in(sim), 3);
  sim.step_clock(24h);
  EXPECT_EQ(runs_in(sim), 4);
  sim.advance(1min);
  EXPECT_EQ(runs_in(sim), 5);
}

TEST(ARecurringMessage, WritesALargeBodyOnceAndKeepsItThroughCompaction) {
  constexpr std::size_t kBytes = 100'000;
  SimBroker sim;
  publish_every_minute(sim, "big" + std::string(kBytes, '.'));
  const auto written = sim.broker().store().figures().bytes_written;
  for (int run = 0; run < 30; ++run) {
    sim.advance(1min);
    ASSERT_THAT(sim.drain("q"), testing::ElementsAre("big"));
  }
  EXPECT_LT(sim.broker().store().figures().bytes_written - written, kBytes / 2);
  sim.stop();
  sim.start();
  sim.advance(1min);
  EXPECT_THAT(sim.drain("q"), testing::ElementsAre("big"));
}

TEST(ARecurringMessage, KeepsItsKeyAndItsTimesThroughARepair) {
  SimBroker before;
  publish_every_minute(before, "old");
  before.advance(90s);
  before.stop();
  sim::SimDisk repaired(1);
  EXPECT_EQ(repair::salvage(before.disk, repaired, sim::kTinyOptions, before.now).messages, 2);

  SimBroker after(1, repaired.contents(), before.now);
  publish_every_minute(after, "new");
  after.advance(30s);
  EXPECT_THAT(after.drain("q"), testing::ElementsAre("old again", "new"));
  EXPECT_EQ(after.holder("q").scheduled().tally().count, 1);
}

}  // namespace
}  // namespace waybill::broker
