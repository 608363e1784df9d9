// Stored bytes that go bad on some nodes are mended from the others.

#include "cluster/hazard.h"
#include "store/file_names.h"
#include "store/recovery.h"

namespace waybill::cluster {
namespace {

using namespace std::chrono_literals;

/// A backlog that lies in old segments and packs, with a mark in each body.
class Rot : public Hazard {
 protected:
  Rot() {
    while (a.consume(true)) {
    }
    for (int left = 30; left > 0; --left) {
      for (int more = 5; more > 0; --more) a.publish();
      EXPECT_TRUE(confirms(a));
    }
    cluster.run_for(3s);
    rows = a.store()->list(store::ListId{1}).browse({}, 1000, store::IfCold::wait).rows;
    whole = a.messages();
    elections = cluster.elections;
  }

  /// Overwrites `bytes` from the last byte of that message on, in whichever file has it.
  void damage(Machine& machine, std::size_t index, std::size_t bytes = 1) {
    const store::Row& row = rows.at(index);
    const auto address = row.has_body_apart()
                             ? store::RecordAddress::of_body(row.body, row.body_bytes)
                             : store::RecordAddress::of(row);
    for (const auto& name : store::choose_body_files(store::list_files(*machine.disk))) {
      const store::BodyFile file(name, machine.disk->open(name.text()));
      if (address.offset < file.first() || segment_of(address.offset) > file.last()) continue;
      const auto last = file.position(address).value() + address.bytes - 1;
      for (auto at = last; at < last + bytes; ++at) machine.disk->flip_bit(name.text(), 8 * at);
    }
  }

  /// Reads as a consumer does, and returns how many messages were damaged.
  std::size_t damaged_reads(Machine& machine) {
    using State = store::Content::State;
    std::size_t damaged = 0;
    for (const store::Row& row : rows) {
      State state{};
      EXPECT_TRUE(cluster.run_until([&] {
        state = machine.store()->contents().read(row, store::IfCold::defer).state;
        return state != State::deferred;
      }));
      damaged += state == State::damaged ? 1 : 0;
    }
    return damaged;
  }

  void expect_all_whole() {
    for (const Machine& machine : cluster.machines) EXPECT_EQ(machine.messages(), whole);
    EXPECT_EQ(cluster.elections, elections);
  }

  std::vector<store::Row> rows;
  std::set<std::uint64_t> whole;
  std::size_t elections = 0;
};

TEST_F(Rot, EveryNodeMendsItselfInTheBackground) {
  damage(a, 10);
  damage(b, 11);
  damage(c, 12);
  damage(a, 50);
  damage(b, 50);
  damage(c, 90, 700);
  damage(a, 130, 700);
  cluster.run_for(20s);
  for (const auto& node : a.node->status().nodes) EXPECT_GE(node.damage.mended, 2) << node.name;
  expect_all_whole();
}

TEST_F(Rot, AFlipInAnyFileOfEveryNodeCostsNothing) {
  sim::Random random(sim::seeds(1).first);
  for (auto left = 20 * (sim::seeds(1).end - sim::seeds(1).first); left > 0; --left) {
    // Two nodes at a time, so that there is always a good copy.
    const Machine& spared = random.pick(cluster.machines);
    for (Machine& machine : cluster.machines) {
      const auto files = machine.disk->contents();
      const auto& [name, bytes] = random.pick(files);
      if (&machine == &spared || bytes.empty()) continue;
      machine.disk->flip_bit(name, random.below(8 * bytes.size()));
      if (&machine != cluster.leader() && random.percent(30)) {
        machine.cut_power();
        machine.start();
      }
    }
    cluster.run_for(12s);
    ASSERT_TRUE(becomes_whole());
    expect_all_whole();
    ASSERT_FALSE(HasFailure());
  }
}

TEST_F(Rot, AReadWaitsForAGoodCopyFromWhicheverNodeHasOne) {
  for (const std::size_t index : {0, 1, 2}) damage(a, index);
  damage(b, 1);
  damage(c, 2);
  EXPECT_EQ(damaged_reads(a), 0);
  EXPECT_EQ(cluster.elections, elections);
}

TEST_F(Rot, ANodeMendsFromOneWhoseFilesAreLaidOutOtherwise) {
  const auto has_pack = [](const Machine& machine) {
    return std::ranges::count(store::list_files(*machine.disk), store::FileKind::pack,
                              &store::FileName::kind) > 0;
  };
  store::List& list = a.store()->list(store::ListId{1});
  std::erase_if(rows, [&](const store::Row& row) {
    if (raw(row.id) % 10 != 0) a.store()->remove(list, row, store::Standing::waiting);
    return raw(row.id) % 10 != 0;
  });
  whole = a.messages();
  c.paused = true;
  ASSERT_TRUE(cluster.run_until([&] { return has_pack(a); }));
  ASSERT_FALSE(has_pack(c));
  damage(a, 0);
  damage(b, 0);
  damage(c, 1);
  c.paused = false;
  cluster.run_for(30s);
  expect_all_whole();
}

TEST_F(Rot, ACopyIsMendedBeforeItIsSent) {
  damage(a, 20);
  c.replace_disk();
  c.start();
  ASSERT_TRUE(cluster.run_until([&] { return c.store() != nullptr; }));
  expect_all_whole();
}

TEST_F(Rot, AMessageWithNoGoodCopyCostsItselfAndStopsNoNodeFromJoining) {
  for (Machine& machine : cluster.machines) damage(machine, 20);
  EXPECT_EQ(damaged_reads(a), 1);
  for (Machine* replaced : {&b, &c}) {
    replaced->replace_disk();
    replaced->start();
    ASSERT_TRUE(becomes_whole());
    EXPECT_EQ(damaged_reads(*replaced), 1);
  }
  EXPECT_TRUE(confirms(a));
  EXPECT_EQ(cluster.elections, elections);
}

TEST_F(Rot, AFollowerCatchesUpThroughADamagedLog) {
  for (const std::size_t bytes : {1, 3}) {
    for (const bool has_good_copy : {true, false}) {
      go_on_without_c();
      EXPECT_TRUE(confirms(a));
      rows = {a.store()->list(store::ListId{1}).browse({}, 1000, store::IfCold::wait).rows.back()};
      EXPECT_TRUE(confirms(a));
      damage(a, 0, bytes);
      if (!has_good_copy) damage(b, 0, bytes);
      c.start();
      ASSERT_TRUE(becomes_whole());
      EXPECT_EQ(damaged_reads(c), has_good_copy ? 0 : 1);
    }
  }
  EXPECT_EQ(cluster.elections, elections);
}

TEST_F(Rot, ANodeWhoseIndexIsPastCorrectingTakesANewCopy) {
  for (Machine* victim : {&b, &a}) {
    const auto id = victim->directory->identity().id;
    for (const auto& [name, bytes] : victim->disk->contents()) {
      if (name.ends_with(".run")) victim->disk->open(name)->write(bytes.size() - 90, "over");
    }
    ASSERT_TRUE(cluster.run_until([&] { return victim->directory->identity().id != id; }));
    ASSERT_TRUE(becomes_whole());
    EXPECT_EQ(victim->messages(), whole);
  }
}

}  // namespace
}  // namespace waybill::cluster
