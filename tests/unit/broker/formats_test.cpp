#include <gmock/gmock.h>

#include "broker/groups/groups.h"
#include "broker/queues/error_texts.h"
#include "cli/repair/repair.h"
#include "sample.h"
#include "sim/stored_formats.h"
#include "store/recovery.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using Files = sim::SimDisk::Contents;
using store::FileKind;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(StoredFormats, EachStillOpensWithEverythingWhole) {
  for (int version = 1; version <= store::kFormatVersion; ++version) {
    expect_whole_sample(sim::stored_format(version), version);
  }
}

TEST(StoredFormats, TheLatestHasEveryKindOfFileAndOfRecordToReplay) {
  sim::SimDisk disk(1, sim::stored_format(store::kFormatVersion));
  const auto names = store::list_files(disk);
  std::set<FileKind> kinds;
  for (const auto& name : names) kinds.insert(name.kind);
  EXPECT_EQ(kinds.size(), static_cast<std::size_t>(FileKind::partial) + 1);

  const auto checkpoint = store::Checkpoint::read(disk, newest_checkpoints(names).front(),
                                                  [](std::uint64_t) { return nullptr; });
  EXPECT_FALSE(checkpoint.list_runs.empty() || checkpoint.key_runs.empty());
  std::set<store::RecordType> types;
  (void)store::read_log(disk, {checkpoint.header.log_id, 0, checkpoint.header.offset},
                        [&](const auto& batch) {
                          store::for_each_record(batch.records, {}, "",
                                                 [&](auto type, auto...) { types.insert(type); });
                        });
  EXPECT_EQ(types.size(), static_cast<std::size_t>(store::RecordType::next_id));
}

TEST(StoredFormats, TheLatestHasEveryKindOfCatalogEntry) {
  sim::SimDisk disk(1, sim::stored_format(store::kFormatVersion));
  const sim::SimStore opened(disk);
  std::string letters;
  std::string deleted;
  for (const auto& [name, value] : opened.store.catalog()) {
    if (!letters.ends_with(name.front())) letters += name.front();
    if (value.find("deleted") != std::string::npos) deleted += name.front();
  }
  EXPECT_EQ(letters, "ABCEFGHIKMNPW~");
  EXPECT_EQ(deleted, "EK");
}

TEST(StoredFormats, TheLatestHasRowsInEveryDurableArea) {
  SimBroker sim(1, sim::stored_format(store::kFormatVersion), SimBroker::kStartTime + 1min);
  const auto has_rows = [](const store::List* list) {
    return list != nullptr && !list->browse({}, 1, IfCold::wait).rows.empty();
  };
  for (const Area area : {Area::scheduled, Area::parked, Area::expiries, Area::ready, Area::errors,
                          Area::recurring, Area::arrivals}) {
    const auto uses_area = [&](const auto& queue) {
      return has_rows(sim.broker().store().find_list(queue.second->list_id(area)));
    };
    EXPECT_TRUE(std::ranges::any_of(sim.broker().find_vhost("/")->queues(), uses_area))
        << static_cast<int>(area);
  }
  const GroupIndex& groups = static_cast<Queue&>(sim.holder("grouped")).groups()->index();
  for (const Part part : kParts)
    EXPECT_TRUE(has_rows(&groups.list(part))) << static_cast<int>(part);
}

/// It is not in `expect_whole_sample`, since a repair leaves it out.
TEST(StoredFormats, TheLatestHasTheErrorOfATracedEvent) {
  SimBroker sim(1, sim::stored_format(store::kFormatVersion), SimBroker::kStartTime + 1min);
  EXPECT_EQ(error_of(read_trace(*sim.broker().find_vhost("/"), "four").back(), "four"),
            "it failed");
}

class Repair : public testing::Test {
 protected:
  static constexpr WallTime kNow = SimBroker::kStartTime + 1min;

  static std::vector<std::string> inventory_of(const Files& files) {
    SimBroker sim(2, files, kNow);
    return inventory(sim);
  }

  /// Only what was synced counts.
  Files salvage(const Files& files) {
    sim::SimDisk from(1, files);
    sim::SimDisk into(1);
    report_ = repair::salvage(from, into, sim::kTinyOptions, kNow);
    EXPECT_EQ(repair::examine(from, kNow).losses, report_.losses);
    EXPECT_EQ(from.steps(), 0) << "the source was changed";
    into.power_on();
    return into.contents();
  }

  void damage_each(FileKind kind) {
    for (auto& [name, bytes] : files_) {
      if (store::FileName::parse(name)->kind == kind) bytes.replace(bytes.size() - 4, 4, "over");
    }
  }

  /// Returns the name of the file.
  std::string damage_text(std::string_view text) {
    for (auto& [name, bytes] : files_) {
      const auto at = bytes.find(text);
      if (at == std::string::npos) continue;
      bytes[at] ^= 1;
      return name;
    }
    throw std::logic_error("the sample lacks that text");
  }

  Files files_ = make_sample();
  const std::vector<std::string> whole_ = inventory_of(files_);
  repair::Report report_;
};

TEST_F(Repair, CopiesAWholeDirectoryWithAllThatItDoes) {
  expect_whole_sample(salvage(files_));
  EXPECT_THAT(report_.damage, IsEmpty());
  EXPECT_THAT(report_.losses, IsEmpty());
  EXPECT_EQ(report_.messages, whole_.size());
  EXPECT_EQ(report_.orphans, 0) << "what an unfinished delete has left must not come back";
}

TEST_F(Repair, NamesTheQueuesOfADamagedMessageAndKeepsTheRest) {
  const std::string name = damage_text("m17");
  EXPECT_EQ(inventory_of(salvage(files_)).size(), whole_.size() - 2);
  EXPECT_THAT(report_.damage, Contains(HasSubstr(name)));
  EXPECT_THAT(report_.losses, testing::ElementsAre("1 message of queue 'kept' in vhost '/'",
                                                   "1 message of queue 'twin' in vhost '/'"));
}

TEST_F(Repair, LosesNoMessageWithTheIndexes) {
  damage_each(FileKind::run);
  EXPECT_EQ(inventory_of(salvage(files_)), whole_);
  EXPECT_THAT(report_.losses, testing::ElementsAre(HasSubstr("dedupe keys")));
}

TEST_F(Repair, KeepsMessagesWhoseQueuesAreLostWithTheCheckpoints) {
  damage_each(FileKind::checkpoint);
  const Files salvaged = salvage(files_);
  EXPECT_THAT(inventory_of(salvaged), Contains(testing::MatchesRegex("waybill-repair .* m17 .*")));
  EXPECT_GE(report_.orphans, whole_.size());
  EXPECT_TRUE(SimBroker(2, salvaged, kNow).broker().is_new());
}

TEST_F(Repair, LosesNothingWithoutSayingSoWhateverTheDamage) {
  const sim::Seeds seeds = sim::seeds(60);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    sim::Random random(seed);
    Files files = files_;
    auto& [name, bytes] = random.pick(files);
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, name));
    if (random.percent(20) || bytes.empty()) {
      files.erase(std::string(name));
    } else {
      // The bytes of a checkpoint's version would make it a newer format.
      bytes[random.between(std::min<std::size_t>(10, bytes.size() - 1), bytes.size() - 1)] ^= 4;
    }
    const auto found = inventory_of(salvage(files));
    EXPECT_EQ(found.size(), report_.messages);
    EXPECT_TRUE(found == whole_ || !(report_.losses.empty() || report_.damage.empty()));
  }
}

}  // namespace
}  // namespace waybill::broker
