#include <gtest/gtest.h>

#include "sample.h"
#include "sim/stored_formats.h"
#include "store/recovery.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;

/// Starts on the sample of format 1, and uses the broker until none of its checkpoints and segments
/// is left. Its pack and its runs stay for as long as their messages do. False if the power fails
/// first.
bool outgrow_format_1(SimBroker& sim, const sim::SimDisk::Contents& files) {
  const auto is_left = [&sim](const auto& file) {
    return !file.first.ends_with(".run") && !file.first.ends_with(".pack") &&
           std::ranges::count(sim.disk.list(), file.first) != 0;
  };
  try {
    sim.start();
    sim.send(amqp::QueueDeclare{.queue = "filler", .durable = true});
    while (std::ranges::any_of(files, is_left)) {
      sim.publish({"", "filler"}, {.delivery_mode = 2}, std::string(3000, '.'));
      sim.send(amqp::QueuePurge{"filler"});
      sim.advance(1s);
    }
    sim.stop();
    return true;
  } catch (const sim::PowerCut&) {
    sim.crash();
    return false;
  }
}

TEST(Upgrade, Format1OpensWholeWheneverThePowerFails) {
  const sim::SimDisk::Contents files = sim::stored_format(1);
  bool finished = false;
  for (std::uint64_t step = 0; !finished && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    ASSERT_LT(step, 2000) << "the old files are never replaced";
    SimBroker sim(step, {}, SimBroker::kStartTime + 1min);
    sim.crash();
    sim.disk = sim::SimDisk(step + sim::seeds(1).first, files);
    sim.disk.faults.power_fails_at = step;
    finished = outgrow_format_1(sim, files);
    EXPECT_TRUE(!finished || step > 20) << "the power was never cut";
    sim.disk.power_on();
    expect_whole_sample(sim.disk.contents(), 1);
  }
}

}  // namespace
}  // namespace waybill::broker
