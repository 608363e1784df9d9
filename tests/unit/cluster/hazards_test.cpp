// The known ways in which a mirrored log loses confirmed messages, one after the other.

#include "cluster/hazard.h"
#include "store/checkpoint.h"
#include "store/file_names.h"

namespace waybill::cluster {
namespace {

using namespace std::chrono_literals;

TEST_F(Hazard, AStaleNodeIsNotElected) {
  go_on_without_c();
  a.kill();
  b.kill();
  c.start();
  expect_no_election();
  b.start();
  EXPECT_EQ(&next_leader(), &b);
}

TEST_F(Hazard, AConfirmWaitsForEveryMembersDisk) {
  for (Machine& slow : cluster.machines) {
    slow.disk_hangs = true;
    EXPECT_FALSE(confirms(a, 1s)) << slow.name;
    slow.disk_hangs = false;
    EXPECT_TRUE(confirms(a));
  }
}

TEST_F(Hazard, ConsumersSeeOnlyWhatEveryMemberHas) {
  while (a.consume(true)) {
  }
  c.disk_hangs = true;
  a.publish();
  cluster.run_for(1s);
  EXPECT_FALSE(a.consume(true));
  c.disk_hangs = false;
  cluster.run_for(1s);
  EXPECT_TRUE(a.consume(true));
}

TEST_F(Hazard, AMemberIsWaitedForUntilEtcdHasRemovedIt) {
  cluster.holds_writes = true;
  c.kill();
  EXPECT_FALSE(confirms(a, 10s));
  cluster.release_writes();
  EXPECT_TRUE(confirms(a));
}

TEST_F(Hazard, ANodeIsNotAddedBeforeItHasCaughtUp) {
  go_on_without_c();
  churn(5);
  c.receives_bytes_max = 100;
  c.start();
  ASSERT_TRUE(cluster.run_until([&] { return in_set(c); }));
  EXPECT_EQ(c.messages(), a.messages());
}

TEST_F(Hazard, AfterAnEtcdTimeOutBothSetsAreWaitedFor) {
  go_on_without_c();
  cluster.holds_writes = true;
  c.start();
  cluster.run_for(3s);
  c.kill();
  cluster.run_for(3s);
  EXPECT_FALSE(confirms(a));
  cluster.release_writes();
  EXPECT_TRUE(in_set(c));
  EXPECT_TRUE(confirms(a));
}

TEST_F(Hazard, TheSetDoesNotShrinkToOneCopyUnasked) {
  b.kill();
  c.kill();
  EXPECT_FALSE(confirms(a, 20s));
  EXPECT_EQ(a.node->alarm(), "too few nodes are in sync");
  EXPECT_GE(cluster.etcd.record->in_sync.size(), 2);
  c.start();
  EXPECT_TRUE(confirms(a));
}

TEST_F(Hazard, ALeaderThatWakesUpConfirmsNothing) {
  a.paused = true;
  Machine& successor = next_leader();
  EXPECT_TRUE(confirms(successor));
  a.paused = a.reaches_etcd = false;
  ASSERT_TRUE(a.serving());
  EXPECT_FALSE(confirms(a, 10s));
  EXPECT_FALSE(a.serving());
}

TEST_F(Hazard, ALeaderWhoseLeaseHasLapsedIsNoLongerAnswered) {
  a.reaches_etcd = false;
  cluster.on_tick = [&] { a.serving() ? (void)a.publish() : void(); };
  const Machine& successor = next_leader();
  cluster.on_tick = nullptr;
  Machine& other = &successor == &b ? c : b;
  ASSERT_TRUE(cluster.run_until(
      [&] { return other.node->leader_address() == LeaderAddress{2, successor.name}; }));
  EXPECT_FALSE(confirms(a, 10s));
}

TEST_F(Hazard, AnEpochIsRememberedAndOlderOnesAreRefused) {
  const View old = cluster.etcd;
  a.paused = true;
  EXPECT_TRUE(confirms(next_leader()));
  b.cut_power();
  c.cut_power();
  cluster.checks_members = false;
  cluster.etcd = old;
  a.paused = false;
  b.start();
  c.start();
  EXPECT_FALSE(confirms(a, 10s));
  EXPECT_EQ(b.store(), nullptr);
  EXPECT_EQ(c.store(), nullptr);
}

TEST_F(Hazard, AReturningLogIsCutWhereTheEpochsDiverge) {
  cluster.isolate(a);
  const auto unconfirmed = a.publish();
  Machine& successor = next_leader();
  for (int left = 10; left > 0; --left) EXPECT_TRUE(confirms(successor));
  const auto id = a.directory->identity().id;
  cluster.heal();
  ASSERT_TRUE(becomes_whole());
  EXPECT_EQ(a.messages(), successor.messages());
  EXPECT_FALSE(a.messages().contains(unconfirmed));
  EXPECT_EQ(a.directory->identity().id, id);
}

TEST_F(Hazard, AMemberKeepsWhatItDoesNotKnowToBeConfirmed) {
  const auto message = a.publish();
  const auto end = a.store()->end();
  ASSERT_TRUE(cluster.run_until([&] { return cluster.confirmed.contains(message); }));
  for (Machine& machine : cluster.machines) machine.cut_power();
  b.start();
  ASSERT_EQ(&next_leader(), &b);
  c.receives_bytes_max = 30;
  c.start();
  ASSERT_TRUE(cluster.run_until([&] { return c.store() != nullptr; }));
  ASSERT_LT(c.store()->commit_offset(), end);
  cluster.on_tick = [&] { ASSERT_TRUE(c.store() != nullptr && c.store()->end() >= end); };
  cluster.run_for(3s);
}

/// What is left is a sound store, which only lacks its end.
void cut_back_to_the_older_checkpoint(sim::SimDisk::Contents& files) {
  const auto older = std::ranges::find_if(
      files, [](const auto& file) { return file.first.ends_with(".checkpoint"); });
  const store::Offset end = store::load<store::Checkpoint::Header>(older->second.data()).offset;
  const std::string segment = store::segment_name(end);
  std::erase_if(files, [&, kept = older->first](const auto& file) {
    return (file.first.ends_with(".checkpoint") && file.first != kept) ||
           (file.first.ends_with(".log") && file.first > segment);
  });
  files[segment].resize(position_of(end));
}

TEST_F(Hazard, AWipedOrDamagedDiskLosesItsMembership) {
  using Contents = sim::SimDisk::Contents;
  const auto newest_log = [](Contents& files) -> std::string& {
    return std::ranges::find_if(files.rbegin(), files.rend(),
                                [](const auto& file) {
                                  return file.first.ends_with(".log") && !file.second.empty();
                                })
        ->second;
  };
  const std::vector<std::function<void(Contents&)>> harms{
      [](Contents& files) { files.clear(); },
      [](Contents& files) {
        std::erase_if(files, [](auto& file) { return file.first[0] == '0'; });
      },
      [](Contents& files) { files["cluster-member"].replace(20, 4, "over"); },
      [&](Contents& files) { newest_log(files).resize(100); },
      cut_back_to_the_older_checkpoint,
      [](Contents& files) {
        for (auto& [name, bytes] : files) {
          if (name.ends_with(".checkpoint")) bytes.replace(20, 4, "over");
        }
      }};
  for (const auto& harm : harms) {
    ASSERT_TRUE(confirms(*cluster.leader()));
    cluster.run_for(500ms);
    for (Machine& machine : cluster.machines) machine.kill();
    Contents files = c.disk->contents();
    harm(files);
    c.replace_disk(files);
    c.start();
    expect_no_election();
    a.start();
    b.start();
    ASSERT_TRUE(becomes_whole());
    EXPECT_EQ(c.messages(), cluster.confirmed);
  }
}

TEST_F(Hazard, ALongTurnCostsNoFollowerItsPlace) {
  const auto version = cluster.etcd.record->version;
  a.paused = true;
  // As the thread that renews the lease does.
  const Presence presence = *cluster.etcd.leader();
  cluster.on_tick = [&] { static_cast<Environment&>(a).renew(presence, false); };
  cluster.run_for(kStuckTimeout);
  EXPECT_TRUE(b.node->leader_address());
  a.paused = false;
  EXPECT_TRUE(confirms(a));
  cluster.run_for(2s);
  EXPECT_EQ(cluster.etcd.record->version, version);
}

TEST_F(Hazard, ALeaderOnAnOldImageOfItsDiskGivesWay) {
  const auto image = c.disk->contents();
  EXPECT_TRUE(confirms(a));
  cluster.run_for(500ms);
  for (Machine& machine : cluster.machines) machine.kill();
  cluster.checks_members = false;
  c.replace_disk(image);
  c.start();
  ASSERT_EQ(&next_leader(), &c);
  b.start();
  ASSERT_TRUE(cluster.run_until([&] { return b.serving() && cluster.whole(); }));
  EXPECT_EQ(c.messages(), cluster.confirmed);
}

TEST_F(Hazard, AnEmptyEtcdIsNotTakenForANewCluster) {
  const View real = std::exchange(cluster.etcd, {});
  c.replace_disk();
  c.start();
  expect_no_election();
  EXPECT_FALSE(a.serving());
  EXPECT_TRUE(c.disk->list().empty());

  c.kill();
  cluster.etcd = {Record{.cluster_id = 2}, 1};
  expect_no_election();

  cluster.etcd = real;
  c.start();
  EXPECT_TRUE(becomes_whole());
}

TEST_F(Hazard, ARestoredEtcdMakesNoNodeGiveUpWhatItHas) {
  const View backup = cluster.etcd;
  go_on_without_c();
  cluster.run_for(1s);
  a.kill();
  b.kill();
  cluster.checks_members = false;
  cluster.etcd = backup;
  c.start();
  ASSERT_EQ(&next_leader(), &c);
  const auto files = b.disk->contents();
  b.start();
  EXPECT_FALSE(confirms(c, 15s));
  EXPECT_TRUE(b.disk->contents() == files);
}

TEST_F(Hazard, ANodeKeepsItsDataUntilTheCopyIsWhole) {
  const auto kept = c.messages();
  go_on_without_c();
  churn(200);
  c.receives_bytes_max = 200;
  c.start();
  ASSERT_TRUE(cluster.run_until([&] { return copying(c); }));
  c.cut_power();
  c.start();
  c.directory->take_part(*cluster.etcd.record);
  ASSERT_NE(c.store(), nullptr);
  EXPECT_EQ(c.messages(), kept);
}

TEST_F(Hazard, ACopyThatIsCutOffGivesItsSpaceBack) {
  go_on_without_c();
  churn(200);
  c.receives_bytes_max = 200;
  c.start();
  ASSERT_TRUE(cluster.run_until([&] { return copying(c); }));
  cluster.isolate(c);
  EXPECT_TRUE(cluster.run_until([&] { return !copying(c); }));
}

TEST_F(Hazard, ACopyIsInstalledWhollyOrNotAtAllWheneverThePowerFails) {
  go_on_without_c();
  churn(100);
  const auto image = c.disk->contents();
  const auto id = store::load<Identity>(image.at("cluster-member").data()).id;
  for (std::uint64_t step = 1, survived = 0; survived == 0; ++step) {
    SCOPED_TRACE(step);
    c.replace_disk(image);
    ASSERT_TRUE(cluster.run_until([&] { return !in_set(c); }));
    c.disk->faults.power_fails_at = step;
    c.start();
    ASSERT_TRUE(cluster.run_until([&] { return !c.running() || in_set(c); }));
    survived += c.running() ? 1 : 0;
    c.cut_power();
    c.start();
    ASSERT_TRUE(cluster.run_until([&] { return in_set(c) && c.store() != nullptr; }));
    EXPECT_EQ(c.directory->identity().id, id);
    EXPECT_EQ(c.messages().size(), a.store()->list(store::ListId{1}).waiting().count +
                                       a.store()->list(store::ListId{1}).taken().count);
  }
}

TEST_F(Hazard, WhatAFollowerIsStillCopyingIsNotCompacted) {
  // More than a connection holds, so that the leader reads most of it long after it was pinned.
  for (int left = 100; left > 0; --left) {
    for (int more = 50; more > 0; --more) a.publish();
    ASSERT_TRUE(confirms(a));
  }
  c.replace_disk();
  c.receives_bytes_max = 500;
  c.start();
  ASSERT_TRUE(cluster.run_until([&] { return copying(c); }));
  const auto id = c.directory->identity().id;
  churn(400);
  ASSERT_TRUE(copying(c));
  cluster.heal();
  ASSERT_TRUE(cluster.run_until([&] { return !copying(c); }));
  cluster.on_tick = [&] { ASSERT_FALSE(copying(c)) << "it has to start again"; };
  ASSERT_TRUE(becomes_whole());
  EXPECT_EQ(c.directory->identity().id, id);
}

TEST_F(Hazard, ALeaderWhoseDiskHangsGivesWay) {
  a.disk_hangs = true;
  const Time start = cluster.now;
  a.publish();
  EXPECT_TRUE(confirms(next_leader()));
  EXPECT_LT(cluster.now - start, 5s);
  a.disk_hangs = false;
  EXPECT_TRUE(becomes_whole());
}

TEST_F(Hazard, ALeaderThatReachesOnlyEtcdGivesWay) {
  cluster.separate(a, b);
  cluster.separate(a, c);
  const Time start = cluster.now;
  EXPECT_TRUE(confirms(next_leader()));
  EXPECT_LT(cluster.now - start, 5s);
}

TEST_F(Hazard, ConfirmsGoOnWhileEtcdIsDown) {
  cluster.etcd_down = true;
  expect_no_election();
  EXPECT_TRUE(confirms(a));
}

TEST_F(Hazard, ACopiedDataDirectoryGetsAnIdOfItsOwn) {
  c.replace_disk(b.disk->contents());
  cluster.checks_members = false;
  c.start();
  cluster.run_for(1s);
  ASSERT_TRUE(becomes_whole());
  EXPECT_NE(c.directory->identity().id, b.directory->identity().id);
}

}  // namespace
}  // namespace waybill::cluster
