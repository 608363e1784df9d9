// A replica holds nothing up, whatever its link does, and can always be promoted.

#include <gtest/gtest.h>

#include "cluster/sim_cluster.h"

namespace waybill::cluster {
namespace {

using namespace std::chrono_literals;

/// Two nodes in sync, and a replica that has drawn level.
class Replicas : public testing::Test {
 protected:
  explicit Replicas(const store::Options& options = sim::kTinyOptions) : cluster(1, 2, 2, options) {
    for (Machine& machine : cluster.machines) machine.disk->faults.counts_orphans = true;
    EXPECT_TRUE(draws_level());
    EXPECT_TRUE(confirms());
  }

  Machine& leader() { return *cluster.leader(); }
  Machine& follower() { return cluster.machines[&leader() == &cluster.machines[0] ? 1 : 0]; }
  std::optional<std::uint64_t> lag() { return cluster.status_of(replica).lag_bytes; }

  bool draws_level() {
    return cluster.run_until([&] { return cluster.whole() && lag() == 0U; });
  }

  /// In far less time than a follower is waited for.
  bool confirms() {
    const auto message = leader().publish();
    cluster.run_for(kSilence);
    return cluster.confirmed.contains(message);
  }

  /// Moves messages through the queue, and returns the most that the leader's disk held meanwhile.
  std::uint64_t churn(int ticks) {
    std::uint64_t most = 0;
    for (; ticks > 0; --ticks) {
      for (int left = 4; left > 0; --left) leader().publish();
      while (leader().consume(true)) {
      }
      cluster.run_for(SimCluster::kTick);
      most = std::max(most, leader().disk->used_bytes());
    }
    return most;
  }

  bool copying() const {
    return std::ranges::any_of(replica.disk->list(),
                               [](const auto& name) { return name.starts_with(kIncomingPrefix); });
  }

  /// Leaves it so far behind that it needs a copy, and gives the leader a backlog to copy.
  void fall_behind() {
    cluster.isolate(replica);
    cluster.run_for(kFollowerTimeout);
    (void)churn(200);
    for (int left = 60; left > 0; --left) {
      for (int more = 4; more > 0; --more) leader().publish();
      cluster.run_for(SimCluster::kTick);
    }
    cluster.heal();
  }

  void expect_promotion_to_keep(const std::set<std::uint64_t>& messages) {
    cluster.lose_main_site(replica);
    replica.start();
    ASSERT_TRUE(cluster.run_until([&] { return replica.serving(); }));
    EXPECT_TRUE(std::ranges::includes(replica.messages(), messages));
    EXPECT_TRUE(replica.consume(true)) << "consumers wait for a second node";
  }

  SimCluster cluster;
  Machine& replica = cluster.add_replica();
};

TEST_F(Replicas, AreNeverWaitedFor) {
  replica.disk_hangs = true;
  EXPECT_TRUE(confirms());
  cluster.heal();
  ASSERT_TRUE(draws_level());
  replica.receives_bytes_max = 1;
  EXPECT_TRUE(confirms());
  cluster.heal();
  ASSERT_TRUE(draws_level());
  cluster.isolate(replica);
  EXPECT_TRUE(confirms());
}

TEST_F(Replicas, AreNoCopyThatAConfirmCountsOn) {
  follower().kill();
  cluster.run_for(10s);
  EXPECT_FALSE(confirms());
  EXPECT_NE(leader().node->alarm(), "");
}

TEST_F(Replicas, NeverLead) {
  EXPECT_FALSE(leader().node->hand_over(replica.name));
  cluster.machines[0].kill();
  cluster.machines[1].kill();
  const auto elections = cluster.elections;
  cluster.run_for(30s);
  EXPECT_EQ(cluster.elections, elections);
}

TEST_F(Replicas, DoNotMakeALeaderGiveWay) {
  cluster.separate(leader(), replica);
  cluster.separate(leader(), follower());
  const auto elections = cluster.elections;
  cluster.run_for(20s);
  EXPECT_EQ(cluster.elections, elections);
}

TEST_F(Replicas, ShowAGrowingLagWhileTheyAreAway) {
  replica.kill();
  cluster.run_for(10s);
  const auto before = lag().value();
  (void)churn(50);
  EXPECT_GT(lag().value(), before + (200 * sizeof(std::uint64_t)));
  EXPECT_TRUE(cluster.status_of(replica).replica);
  EXPECT_FALSE(cluster.status_of(replica).following);

  ASSERT_TRUE(leader().node->hand_over({}));
  cluster.run_for(5s);
  EXPECT_TRUE(cluster.status_of(replica).replica);
  EXPECT_EQ(lag(), std::nullopt) << "the new leader cannot know";
}

TEST_F(Replicas, AreForgottenOnceRemoved) {
  replica.kill();
  cluster.run_for(10s);
  ASSERT_TRUE(leader().node->remove(replica.name));
  cluster.run_for(2s);
  EXPECT_EQ(leader().node->status().nodes.size(), 2);
  EXPECT_TRUE(cluster.etcd.record->replicas.empty());
}

TEST_F(Replicas, HoldBackLittleOfTheLeadersDisk) {
  const auto usual = churn(300);
  const auto bound = (2 * usual) + (24 * cluster.store_options.segment_bytes);
  cluster.isolate(replica);
  EXPECT_LT(churn(1000), bound);
  cluster.heal();
  replica.receives_bytes_max = 100;
  EXPECT_LT(churn(1500), bound);
  cluster.heal();
  ASSERT_TRUE(draws_level());
  EXPECT_EQ(replica.messages(), leader().messages());
}

TEST_F(Replicas, AdvanceOnALinkThatIsTooSlowForTheLog) {
  replica.receives_bytes_max = 300;
  (void)churn(1000);
  const store::Offset then = leader().store()->end();
  for (int rounds = 0; rounds < 40 && replica.store()->end() < then; ++rounds) (void)churn(100);
  EXPECT_GE(raw(replica.store()->end()), raw(then));
}

TEST_F(Replicas, KeepTheirOldDataDuringACopy) {
  ASSERT_TRUE(draws_level());
  const auto had = replica.messages();
  fall_behind();
  replica.receives_bytes_max = 100;
  ASSERT_TRUE(cluster.run_until([&] { return copying(); }));
  expect_promotion_to_keep(had);
  EXPECT_FALSE(copying());
}

TEST_F(Replicas, AreOrdinaryNodesOncePromoted) {
  ASSERT_TRUE(draws_level());
  cluster.lose_main_site(replica);
  replica.replica = true;
  cluster.checks_members = false;
  std::ranges::for_each(cluster.machines, &Machine::start);
  ASSERT_TRUE(cluster.run_until([&] { return replica.serving(); }));
  cluster.run_for(10s);
  EXPECT_TRUE(confirms());
}

TEST_F(Replicas, CanBeMadeOfMembersAndBack) {
  replica.kill();
  replica.replica = false;
  replica.start();
  ASSERT_TRUE(cluster.run_until([&] { return cluster.status_of(replica).in_sync; }));
  replica.reaches_etcd = false;
  cluster.run_for(2 * SimCluster::kTick);
  EXPECT_TRUE(replica.node->in_sync()) << "it should know as soon as the leader shows it";
  cluster.heal();
  EXPECT_TRUE(cluster.etcd.record->replicas.empty());
  replica.kill();
  replica.replica = true;
  replica.start();
  ASSERT_TRUE(draws_level());
  cluster.run_for(1s);
  EXPECT_EQ(cluster.etcd.record->in_sync.size(), 2);
}

class ReplicasShortOfRoom : public Replicas {
 protected:
  ReplicasShortOfRoom() : Replicas(with_reserve()) {}

  static store::Options with_reserve() {
    store::Options options = sim::kTinyOptions;
    options.disk_free_bytes_min = 4 * options.segment_bytes;
    return options;
  }
};

TEST_F(ReplicasShortOfRoom, DropNoDataForACopy) {
  ASSERT_TRUE(draws_level());
  const auto had = replica.messages();
  fall_behind();
  replica.disk->faults.capacity_bytes = replica.disk->used_bytes() + 1000;
  cluster.run_for(40s);
  EXPECT_GT(lag().value(), 0);
  replica.disk->faults.capacity_bytes = SIZE_MAX;
  expect_promotion_to_keep(had);
}

TEST_F(ReplicasShortOfRoom, NeverFillTheLeadersDisk) {
  const store::Options& options = cluster.store_options;
  const auto capacity = churn(300) + options.disk_free_bytes_min + (8 * options.segment_bytes);
  leader().disk->faults.capacity_bytes = capacity;
  cluster.isolate(replica);
  EXPECT_LT(churn(600), capacity - options.disk_free_bytes_min);
}

TEST_F(Replicas, AreNeverInSyncAndAFollowerKnowsWhenItIs) {
  Machine& other = follower();
  EXPECT_TRUE(leader().node->in_sync());
  EXPECT_TRUE(other.node->in_sync());
  EXPECT_FALSE(replica.node->in_sync());

  // etcd keeps it in the set, since it is the second of two copies.
  other.disk_hangs = true;
  leader().publish();
  cluster.run_for(kProgressTimeout + kSilence);
  EXPECT_FALSE(other.node->in_sync());
  cluster.heal();
  EXPECT_TRUE(cluster.run_until([&] { return other.node->in_sync(); }));

  cluster.isolate(other);
  cluster.run_for(kProgressTimeout + kSilence);
  EXPECT_FALSE(other.node->in_sync());
}

}  // namespace
}  // namespace waybill::cluster
