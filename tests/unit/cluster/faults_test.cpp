// Random faults. WAYBILL_SEEDS=10000 runs the long form; WAYBILL_SIM_LOG=1 shows the nodes' logs.

#include <gtest/gtest.h>

#include "cluster/faults.h"

namespace waybill::cluster {
namespace {

void make_traffic(SimCluster& cluster) {
  for (Machine& machine : cluster.machines) {
    // A power cut is left for the machine's own turn to meet.
    if (!machine.serving() || machine.paused) continue;
    if (machine.disk->faults.power_fails_at <= machine.disk->steps()) continue;
    EXPECT_EQ(machine.store()->mender().figures().found, 0) << "a sound file counts as damaged";
    const bool takes_more =
        machine.node->alarm().empty() && !machine.store()->congestion().exceeds(1);
    if (takes_more && cluster.random.percent(40)) {
      for (auto left = cluster.random.between(1, 4); left > 0; --left) machine.publish();
    }
    if (cluster.random.percent(30)) {
      for (int left = 3; left > 0 && machine.consume(cluster.random.percent(95));) --left;
    }
  }
}

/// Meanwhile it may be behind, cut off, or in the middle of a copy.
void promote_at_any_moment(SimCluster& cluster, Machine& replica) {
  sim::Random& random = cluster.random;
  if (random.percent(50)) cluster.isolate(replica);
  cluster.run_for(Milliseconds(random.below(15'000)));
  cluster.heal();
  replica.receives_bytes_max = random.between(50, 2000);
  cluster.run_for(Milliseconds(random.below(4000)));
  ASSERT_TRUE(cluster.run_until([&] { return cluster.whole(); }));
  cluster.lose_main_site(replica);
  const auto confirmed = cluster.confirmed.size();
  ASSERT_TRUE(
      cluster.run_until([&] { return cluster.whole() && cluster.confirmed.size() > confirmed; }));
}

void run_with_faults(std::uint64_t seed) {
  SimCluster cluster(seed, seed % 8 == 0 ? 1 : 2);
  sim::Random& random = cluster.random;
  Machine* replica = seed % 2 == 0 ? &cluster.add_replica() : nullptr;
  cluster.on_tick = [&] { make_traffic(cluster); };
  for (Machine& machine : cluster.machines) machine.disk->faults.cold_percent = 10;
  cluster.run_for(Milliseconds(random.below(2500)));
  for (int round = 0; round < 12; ++round) {
    make_fault(cluster);
    cluster.run_for(Milliseconds(random.below(random.percent(40) ? 6000 : 600)));
    if (random.percent(55)) cluster.heal();
    start_some(cluster, 65);
    cluster.run_for(Milliseconds(random.below(1200)));
  }

  cluster.heal();
  for (Machine& machine : cluster.machines) machine.disk->revive();
  cluster.on_tick = [&] {
    start_some(cluster, 100);
    make_traffic(cluster);
  };
  cluster.run_for(kHandoverTimeout);
  const auto confirmed = cluster.confirmed.size();
  ASSERT_TRUE(
      cluster.run_until([&] { return cluster.whole() && cluster.confirmed.size() > confirmed; }));

  // A last election shows what the disks hold.
  std::ranges::for_each(cluster.machines, &Machine::cut_power);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.whole(); }));
  if (replica != nullptr) promote_at_any_moment(cluster, *replica);
}

TEST(Faults, LoseNothingConfirmedAndNeverLetTwoLeadersConfirm) {
  const sim::Seeds seeds = sim::seeds(40);
  for (auto seed = seeds.first; seed < seeds.end && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    EXPECT_NO_THROW(run_with_faults(seed));
  }
}

}  // namespace
}  // namespace waybill::cluster
