#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "cluster/sim_cluster.h"

namespace waybill::cluster {

/// Three nodes in sync, of which `a` leads.
class Hazard : public testing::Test {
 protected:
  Hazard() {
    b.kill();
    c.kill();
    EXPECT_TRUE(cluster.run_until([&] { return a.serving(); }));
    b.start();
    c.start();
    EXPECT_TRUE(becomes_whole());
    EXPECT_TRUE(confirms(a));
  }

  bool becomes_whole() {
    return cluster.run_until([&] { return cluster.whole(); });
  }

  bool confirms(Machine& machine, Milliseconds within = std::chrono::seconds(5)) {
    if (!machine.serving()) return false;
    const auto message = machine.publish();
    const Time end = cluster.now + within;
    (void)cluster.run_until(
        [&] { return cluster.confirmed.contains(message) || cluster.now >= end; });
    return cluster.confirmed.contains(message);
  }

  bool in_set(const Machine& machine) const {
    return std::ranges::count(cluster.etcd.record->in_sync, machine.name, &Member::name) != 0;
  }

  Machine& next_leader() {
    EXPECT_TRUE(
        cluster.run_until([&] { return cluster.leader() != nullptr && cluster.leader() != &a; }));
    return cluster.leader() != nullptr ? *cluster.leader() : a;
  }

  void expect_no_election() {
    const auto elections = cluster.elections;
    cluster.run_for(std::chrono::seconds(15));
    EXPECT_EQ(cluster.elections, elections);
  }

  /// Leaves `c` behind, and out of the set.
  void go_on_without_c() {
    c.kill();
    EXPECT_TRUE(confirms(a));
    EXPECT_FALSE(in_set(c));
  }

  /// Moves so much through the queue that old segments are compacted and recycled.
  void churn(int ticks) {
    for (; ticks > 0 && a.serving(); --ticks) {
      for (int left = 4; left > 0; --left) a.publish();
      while (a.consume(cluster.random.percent(98))) {
      }
      cluster.run_for(SimCluster::kTick);
    }
  }

  static bool copying(const Machine& machine) {
    return std::ranges::any_of(machine.disk->list(),
                               [](const auto& name) { return name.starts_with(kIncomingPrefix); });
  }

  SimCluster cluster{1};
  Machine& a = cluster.machines[0];
  Machine& b = cluster.machines[1];
  Machine& c = cluster.machines[2];
};

}  // namespace waybill::cluster
