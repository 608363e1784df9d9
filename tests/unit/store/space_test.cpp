#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <set>

#include "sim/require.h"
#include "sim/sim_disk.h"
#include "sim/sim_store.h"
#include "store/reserve.h"

namespace waybill::store {
namespace {

/// All sizes are a 64th of the real ones.
constexpr std::uint64_t kSegment = 256U << 10U;
constexpr Options kScaledOptions{.log_id = 0x5eed5eed5eed5eed,
                                 .segment_bytes = kSegment,
                                 .checkpoint_bytes = 4 * kSegment,
                                 .unsynced_bytes = kSegment,
                                 .cached_log_bytes = 0,
                                 .scratch_bytes = kSegment,
                                 .list_memtable_rows = 512,
                                 .key_memtable_rows = 512,
                                 .disk_free_bytes_min = 4 * kSegment};
constexpr std::uint64_t kCapacity = 24 * kSegment;
constexpr std::uint64_t kBacklog = 16 * kSegment;
constexpr ListId kFirstList{1};
constexpr ListId kSecondList{2};

struct Messages {
  std::uint32_t body_bytes = 1000;
  bool durable = true;
};

/// A store on a small disk that has a reserve, used as a broker would use it.
class SmallDisk {
 public:
  explicit SmallDisk(std::uint64_t seed) : random(seed), sim(std::make_shared<sim::SimDisk>(seed)) {
    sim->faults.capacity_bytes = kCapacity;
    start();
  }

  Store& store() { return process_->store; }
  std::uint64_t count(ListId list) { return store().list(list).waiting().count; }

  void restart() {
    process_.reset();
    sim->cut_power();
    sim->power_on();
    start();
  }

  /// Restarts with the power on, so that unsynced writes keep their space.
  void kill() {
    process_.reset();
    start();
  }

  /// Another program takes all that is free.
  void fill_up() { sim->faults.capacity_bytes = sim->used_bytes(); }

  /// Each message goes to the lists that `choose` names, at a random rank.
  void publish(const Messages& kind, const std::function<std::vector<ListId>()>& choose) {
    const std::uint64_t all = kBacklog / (kind.body_bytes + 100);
    run_until([&] {
      for (std::uint64_t bytes = 0; bytes < kSegment / 16 && published < all; ++published) {
        std::vector<Copy> copies;
        for (const ListId list : choose()) {
          copies.push_back({&store().list(list), static_cast<std::int64_t>(random.below(1 << 20))});
        }
        const std::string body(kind.body_bytes, static_cast<char>(published));
        put(store().add(copies, kind.durable, 8, {kind.body_bytes, body}).head, published);
        bytes += kind.body_bytes;
      }
      return published == all;
    });
    rest();
  }
  void publish(const Messages& kind) {
    publish(kind, [] { return std::vector{kFirstList}; });
  }

  /// Removes from the front until `left` remain.
  void consume(ListId from, std::uint64_t left = 0) {
    run_until([&] {
      List& list = store().list(from);
      for (int taken = 0; taken < 20 && count(from) > left && list.front() != nullptr; ++taken) {
        store().remove(list, Row(*list.front()), Standing::waiting);
      }
      return count(from) == left;
    });
  }

  /// Moves all of the first list to the second, as fast as the store admits.
  void move_all() {
    run_until([&] {
      List& from = store().list(kFirstList);
      for (int moved = 0; moved < 20 && from.front() != nullptr; ++moved) {
        if (store().congestion().exceeds(1) || !store().space().admits_move(false)) break;
        const Row row = *from.front();
        const Content content = store().contents().read(row, IfCold::wait);
        const std::string head(content.head);
        const std::string body(content.body);
        store().remove(from, row, Standing::waiting);
        const Copy copy{&store().list(kSecondList)};
        const auto added =
            store().add({&copy, 1}, row.durable(), 8, {row.body_bytes, body, row.body});
        head.copy(added.head, head.size());
      }
      return count(kFirstList) == 0;
    });
  }

  /// How many different messages the list has, all of which must be whole.
  std::uint64_t count_sound(ListId list) {
    std::set<std::uint64_t> numbers;
    for (Page page; !page.at_end;) {
      page = store().list(list).browse(page.reached, 500, IfCold::wait);
      for (const Row& row : page.rows) {
        const Content content = store().contents().read(row, IfCold::wait);
        const auto number = load<std::uint64_t>(content.head.data());
        sim::require(content.body == std::string(row.body_bytes, static_cast<char>(number)),
                     "message {} is torn", number);
        numbers.insert(number);
      }
    }
    return numbers.size();
  }

  void run_until(const std::function<bool()>& done) {
    for (int turns = 0; !done(); ++turns) {
      if (turns == 20'000) throw std::logic_error("stuck with" + listing());
      (void)store().request_sync();
      (void)store().end_turn(now_ += std::chrono::milliseconds(2));
      for (auto steps = random.between(2, 20); steps > 0 && process_->workers.step(); --steps) {
        least_free = std::min(least_free, sim->free_bytes());
      }
    }
  }

  [[nodiscard]] std::string listing() const {
    std::string text;
    for (const auto& [name, bytes] : sim->contents())
      text += fmt::format(" {}:{}", name, bytes.size());
    return text;
  }

  void rest() {
    for (int seconds = 0; seconds < 6; ++seconds) process_->settle(now_ += std::chrono::seconds(1));
  }

  sim::Random random;
  std::shared_ptr<sim::SimDisk> sim;
  std::uint64_t published = 0;
  std::uint64_t least_free = kCapacity;

 private:
  void start() {
    disk_ = with_reserve(sim);
    process_.emplace(*disk_, random.next(), kScaledOptions);
  }

  std::unique_ptr<Disk> disk_;
  std::optional<sim::SimStore> process_;
  WallTime now_ = time_of(1'800'000'000'000'000);
};

void on_small_disks(const std::function<void(SmallDisk&)>& test, std::uint64_t seed_count = 2) {
  const sim::Seeds seeds = sim::seeds(seed_count);
  for (auto seed = seeds.first; seed < seeds.end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    SmallDisk disk(seed);
    ASSERT_NO_THROW(test(disk));
  }
}

void expect_space_back(SmallDisk& disk, std::uint64_t bytes) {
  disk.rest();
  EXPECT_EQ(disk.store().trouble(), "");
  EXPECT_EQ(disk.store().commit_offset(), disk.store().end());
  EXPECT_GE(disk.sim->free_bytes(), bytes) << disk.listing();
}

TEST(Reserve, GrowsAndShrinksWithTheData) {
  SmallDisk disk(1);
  const auto reserved = [&] { return disk.sim->contents()[Reserve::kFileName].size(); };
  disk.rest();
  EXPECT_GT(reserved(), 0);
  EXPECT_LT(reserved(), kSegment / 8);
  disk.publish({});
  EXPECT_GT(reserved(), 2 * kSegment);
  disk.consume(kFirstList);
  disk.rest();
  EXPECT_LT(reserved(), kSegment / 2);
}

TEST(Reserve, BlocksPublishersWhileItIsInUseButCommitsGoOn) {
  SmallDisk disk(1);
  disk.publish({});
  disk.fill_up();
  disk.store().define("name", std::string(kSegment / 2, 'v'));
  disk.rest();
  EXPECT_EQ(disk.store().commit_offset(), disk.store().end());
  EXPECT_FALSE(disk.store().stalled());
  EXPECT_EQ(disk.store().trouble(), "the disk is full");
  disk.sim->faults.capacity_bytes += 4 * kSegment;
  expect_space_back(disk, kSegment);
}

TEST(Reserve, ComesBackAtARestartFromABatchThatWasLargerThanIt) {
  SmallDisk disk(1);
  disk.publish({});
  disk.fill_up();
  disk.store().define("name", std::string(kBacklog, 'v'));
  disk.rest();
  ASSERT_TRUE(disk.store().stalled());
  disk.kill();
  disk.store().purge(disk.store().list(kFirstList));
  expect_space_back(disk, kBacklog * 3 / 4);
}

class FullDisk : public testing::TestWithParam<Messages> {};

TEST_P(FullDisk, ConsumingHalfInScatteredOrderGivesSpaceBack) {
  on_small_disks([](SmallDisk& disk) {
    disk.publish(GetParam());
    disk.fill_up();
    disk.consume(kFirstList, disk.published / 2);
    expect_space_back(disk, kBacklog / 4);
    EXPECT_EQ(disk.count_sound(kFirstList), disk.published / 2);
  });
}

TEST_P(FullDisk, PurgingGivesSpaceBack) {
  on_small_disks([](SmallDisk& disk) {
    disk.publish(GetParam());
    disk.fill_up();
    disk.store().purge(disk.store().list(kFirstList));
    expect_space_back(disk, kBacklog * 3 / 4);
  });
}

TEST_P(FullDisk, MovesAllArriveAndDoNotFillIt) {
  on_small_disks([](SmallDisk& disk) {
    disk.publish(GetParam());
    disk.move_all();
    EXPECT_GT(disk.least_free, 0);
    EXPECT_EQ(disk.count_sound(kSecondList), disk.published);
  });
}

INSTANTIATE_TEST_SUITE_P(, FullDisk,
                         testing::Values(Messages{1000, true}, Messages{20'000, true},
                                         Messages{1000, false}, Messages{20'000, false}),
                         [](const auto& test) {
                           return (test.param.durable ? "Durable" : "Transient") +
                                  std::to_string(test.param.body_bytes);
                         });

TEST(Space, TheRemovalsOfTinyMessagesMayBeLargerThanTheReserve) {
  on_small_disks(
      [](SmallDisk& disk) {
        disk.publish({.body_bytes = 8});
        disk.fill_up();
        disk.consume(kFirstList, disk.published / 2);
        disk.store().close(disk.store().list(kFirstList));
        expect_space_back(disk, kBacklog / 2);
      },
      1);
}

TEST(Space, MovesGetThroughOnADiskThatAnotherProgramHasFilled) {
  on_small_disks([](SmallDisk& disk) {
    disk.publish({});
    disk.fill_up();
    disk.move_all();
    EXPECT_EQ(disk.count_sound(kSecondList), disk.published);
  });
}

TEST(Space, ComesBackFromFilesWhoseOtherRecordsHaveManyCopies) {
  on_small_disks([](SmallDisk& disk) {
    disk.publish({}, [&] {
      return disk.random.percent(10) ? std::vector(12, kSecondList) : std::vector{kFirstList};
    });
    const std::uint64_t shared = disk.count_sound(kSecondList);
    disk.fill_up();
    disk.store().purge(disk.store().list(kFirstList));
    expect_space_back(disk, kScaledOptions.disk_free_bytes_min);
    EXPECT_EQ(disk.count_sound(kSecondList), shared);
  });
}

TEST(Space, PowerCutsOnAFullDiskLoseNothingAndStopNothing) {
  on_small_disks(
      [](SmallDisk& disk) {
        disk.publish({.body_bytes = disk.random.percent(70) ? 1000U : 5000U});
        disk.fill_up();
        disk.restart();
        const auto despite_power_cuts = [&](const std::function<void()>& work) {
          for (int cuts = 0;; ++cuts) {
            try {
              if (cuts < 5)
                disk.sim->faults.power_fails_at = disk.sim->steps() + disk.random.below(500);
              work();
              return disk.sim->revive();
            } catch (const sim::PowerCut&) {
              disk.restart();
            }
          }
        };
        despite_power_cuts([&] {
          disk.move_all();
          disk.rest();
        });
        EXPECT_EQ(disk.count_sound(kSecondList), disk.published);
        despite_power_cuts([&] { disk.consume(kSecondList); });
        expect_space_back(disk, kBacklog * 3 / 4);
      },
      4);
}

/// The most work that maintenance does in one turn, until all is at rest.
Work longest_turn(sim::SimStore& process, WallTime& now) {
  Work longest = 0;
  for (int ticks = 0; ticks < 5; ++ticks) {
    now += std::chrono::seconds(1);
    for (bool busy = true; busy;) {
      const Work before = process.store.meter().done();
      (void)process.store.request_sync();
      busy = process.store.end_turn(now) <= now;
      busy |= process.workers.finish_one();
      longest = std::max(longest, process.store.meter().done() - before);
    }
  }
  return longest;
}

constexpr Work kTurnMax = 3'000'000;

TEST(Maintenance, TakesShortTurnsWhenManyListsGetRowsAtOnce) {
  sim::SimDisk disk(1);
  sim::SimStore process(disk, 1, {.log_id = 1});
  WallTime now = time_of(1'800'000'000'000'000);
  std::vector<Copy> copies;
  for (std::uint64_t id = 1; id <= 100'000; ++id)
    copies.push_back({&process.store.list(ListId{id})});
  (void)process.store.add(copies, true, 0, {});
  EXPECT_LT(longest_turn(process, now), kTurnMax);
  EXPECT_GT(process.store.figures().files, 1);
}

TEST(Maintenance, TakesShortTurnsWhenManySegmentsGoAtOnce) {
  constexpr std::uint64_t kSegments = 2000;
  sim::SimDisk disk(1);
  sim::SimStore process(disk, 1, {.log_id = 1, .segment_bytes = 64});
  WallTime now = time_of(1'800'000'000'000'000);
  const Copy copy{&process.store.list(kFirstList)};
  const std::string body(200, 'b');
  while (process.store.figures().files < kSegments) {
    (void)process.store.add({&copy, 1}, true, 0, {200, body});
    process.settle(now);
  }
  EXPECT_LT(longest_turn(process, now), kTurnMax);
  process.store.purge(*copy.list);
  EXPECT_LT(longest_turn(process, now), kTurnMax);
  EXPECT_LT(process.store.figures().files, 10);
}

TEST(Space, ARunWithManyRowsForEachMessageIsNotRewrittenForEver) {
  SmallDisk disk(1);
  for (int messages = 0; messages < 100; ++messages) {
    const Copy copy{&disk.store().list(kFirstList)};
    Row entry = disk.store().add({&copy, 1}, true, 0, {}).first;
    entry.list = kSecondList;
    for (entry.rank = 0; entry.rank < 10; ++entry.rank) {
      disk.store().add_entry(disk.store().list(kSecondList), entry);
    }
  }
  const auto runs_after_a_while = [&disk] {
    disk.run_until([turns = 0]() mutable { return ++turns == 2000; });
    std::set<std::string> runs;
    for (const auto& [name, bytes] : disk.sim->contents()) {
      if (name.ends_with(".run")) runs.insert(name);
    }
    return runs;
  };
  (void)runs_after_a_while();
  const auto settled = runs_after_a_while();
  EXPECT_FALSE(settled.empty());
  EXPECT_EQ(runs_after_a_while(), settled);
}

TEST(Space, TheKeysOfADeletedOwnerGiveTheirSpaceBackAndNoOthersGo) {
  SmallDisk disk(1);
  const auto owner_of = [](std::uint64_t key) { return key % 4 == 0 ? "kept" : "gone"; };
  const auto hash_of = [](std::uint64_t key) { return hash_key(bytes_of(key), 0); };
  for (const char* name : {"gone", "kept"}) disk.store().define(name, "1");
  const WallTime until(std::chrono::years(100));
  std::uint64_t keys = 0;
  while (!disk.store().space().is_low()) {
    disk.run_until([&, end = keys + 2000] {
      for (int added = 0; added < 100; ++added, ++keys) {
        disk.store().keys().add({hash_of(keys), until, {}, owner_named(owner_of(keys))}, true);
      }
      return keys == end;
    });
    disk.rest();
  }

  disk.store().define("gone", {});
  for (int rests = 0; rests < 3; ++rests) disk.rest();
  EXPECT_FALSE(disk.store().space().is_short()) << disk.listing();
  disk.restart();
  for (std::uint64_t key = 0; key < keys; key += 4) {
    ASSERT_TRUE(disk.store().keys().find_timed(hash_of(key), IfCold::wait).found) << key;
  }
}

}  // namespace
}  // namespace waybill::store
