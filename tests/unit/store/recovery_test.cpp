#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "workload.h"

namespace waybill::store {
namespace {

using namespace std::chrono_literals;
using sim::SimDisk;

std::multiset<FileKind> kinds_on(SimDisk& disk) {
  std::multiset<FileKind> kinds;
  for (const auto& name : disk.list()) kinds.insert(FileName::parse(name)->kind);
  return kinds;
}

/// Lives until the disk stops it, and then starts again.
void survive_step(std::uint64_t seed, std::uint64_t step, bool power_stays_on) {
  SimDisk disk(step);
  disk.faults = {.power_fails_at = step, .sector_bytes = 64};
  Workload workload(disk, seed);
  try {
    workload.open();
    workload.run(100);
    workload.close();
  } catch (const sim::PowerCut&) {
    workload.crash();
  }
  if (power_stays_on) {
    disk.revive();
    workload.open();
    workload.crash();
  }
  disk.power_on();
  workload.open();
}

void survive_every_step(bool power_stays_on) {
  const sim::Seeds seeds = sim::seeds(1);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    SimDisk disk(0);
    Workload workload(disk, seed);
    workload.open();
    workload.run(100);
    workload.close();
    for (std::uint64_t step = 0; step <= disk.steps(); step += sim::kThinning) {
      ASSERT_NO_THROW(survive_step(seed, step, power_stays_on))
          << "seed " << seed << ", step " << step;
    }
  }
}

TEST(Recovery, LosesNoSafeTurnWhereverThePowerFails) { survive_every_step(false); }

TEST(Recovery, KeepsWhatItFoundAfterAKillThroughAPowerCut) { survive_every_step(true); }

TEST(Recovery, ThoseStepsMakeEveryKindOfFile) {
  SimDisk disk(0);
  Workload workload(disk, 1);
  workload.open();
  std::set<FileKind> seen;
  for (int turn = 0; turn < 100; ++turn) {
    workload.run(1);
    seen.merge(kinds_on(disk));
  }
  EXPECT_THAT(seen, testing::IsSupersetOf({FileKind::checkpoint, FileKind::log, FileKind::pack,
                                           FileKind::run, FileKind::scratch}));
}

TEST(Recovery, ThoseStepsOverwriteOldSegments) {
  SimDisk disk(0);
  Workload workload(disk, 1);
  workload.open();
  bool recycled = false;
  for (int turn = 0; turn < 100; ++turn) {
    workload.run(1);
    const std::string next = segment_name(workload.store().end() + kLogSegmentSpan);
    recycled |= !disk.contents()[next].empty();
  }
  EXPECT_TRUE(recycled);
}

Options random_sizes(sim::Random& random) {
  Options options = sim::kTinyOptions;
  options.segment_bytes <<= random.below(3);
  options.checkpoint_bytes = 2048U << random.below(6);
  options.cached_log_bytes = random.below(2) << 20U;
  options.scratch_bytes = random.below(2) << 20U;
  options.list_memtable_rows = 4U << random.below(8);
  options.key_memtable_rows = 4U << random.below(6);
  return options;
}

void live_once(SimDisk& disk, Workload& workload, sim::Random& random) {
  disk.faults = {.cold_percent = random.below(2) * 15, .sector_bytes = 16U << random.below(8)};
  if (random.percent(60)) disk.faults.power_fails_at = disk.steps() + random.below(600);
  if (random.percent(15)) disk.faults.power_fails_at = disk.steps() + random.below(12);
  if (random.percent(15)) disk.faults.sync_fails_from = disk.steps() + random.below(400);
  try {
    workload.open();
    if (random.percent(25)) disk.faults.refusal_percent = 2;
    workload.run(static_cast<int>(random.below(200)));
    workload.compare();
    if (random.percent(20)) workload.check_backup();
    if (random.percent(20)) workload.rest(15s);
    workload.close();
  } catch (const sim::PowerCut&) {
    workload.crash();
  } catch (const StoreError& error) {
    if (!std::string_view(error.what()).starts_with("cannot sync")) throw;
    workload.crash();
  }
  random.percent(60) ? disk.power_on() : disk.revive();
}

void live_many_times(std::uint64_t seed) {
  sim::Random random(seed);
  SimDisk disk(seed);
  Workload workload(disk, seed, random_sizes(random));
  for (int life = 0; life < 8; ++life) live_once(disk, workload, random);

  disk.faults = {};
  workload.open();
  workload.remove_everything();
  workload.rest(150s);
  auto left = kinds_on(disk);
  EXPECT_LE(left.erase(FileKind::log), 2);  // The one in use, and the next.
  EXPECT_THAT(left, testing::ElementsAre(FileKind::checkpoint, FileKind::checkpoint));
}

TEST(Store, MatchesItsModelThroughFaultsAndThenGivesTheDiskBack) {
  const sim::Seeds seeds = sim::seeds(25);
  for (auto seed = seeds.first; seed < seeds.end && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    ASSERT_NO_THROW(live_many_times(seed));
  }
}

TEST(Store, PromisesNothingOnAFullDiskAndGoesOnWhenThereIsRoom) {
  SimDisk disk(1);
  Workload workload(disk, 1);
  workload.open();
  workload.run(50);
  disk.faults.capacity_bytes = 0;
  workload.run(100);
  EXPECT_THAT(workload.store().trouble(), testing::HasSubstr("No space left"));
  EXPECT_LT(workload.store().commit_offset(), workload.store().end());
  workload.compare();

  disk.faults = {};
  workload.rest(2s);
  EXPECT_EQ(workload.store().trouble(), "");
  EXPECT_EQ(workload.store().commit_offset(), workload.store().end());
  workload.crash();
  disk.power_on();
  workload.open();
}

TEST(IdSet, MatchesAPlainSetInEveryForm) {
  sim::Random random(1);
  IdSet ids;
  std::set<MessageId> plain;
  MessageId next = kFirstId;
  for (const std::uint64_t percent : {100, 100, 3, 0, 60, 100, 5}) {
    for (const MessageId end = next + 20000; next < end; ++next) {
      if (random.percent(percent)) ids.add(*plain.insert(plain.end(), next));
    }
    const IdSet shared = ids.share();
    for (MessageId id{random.below(raw(next))}, end = id + 3000; id < end; ++id) {
      ASSERT_EQ(shared.contains(id), plain.contains(id));
      ASSERT_EQ(ids.remove(id), shared.contains(id));
      ASSERT_EQ(shared.contains(id), plain.erase(id) == 1);
    }
    ids.shrink();
    Encoder out;
    ids.encode(out);
    const std::string bytes = out.finish();
    Decoder in(bytes, "a test");
    ids = IdSet::decode(in);
    for (int tries = 0; tries < 10; ++tries) {
      const MessageId first{random.below(raw(next))};
      const MessageId last{random.between(raw(first), raw(next))};
      ASSERT_EQ(ids.count(first, last),
                std::distance(plain.lower_bound(first), plain.upper_bound(last)));
    }
  }
}

}  // namespace
}  // namespace waybill::store
