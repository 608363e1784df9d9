#include <gtest/gtest.h>

#include "sim/random.h"
#include "sim/sim_disk.h"
#include "sim/sim_store.h"
#include "store/packed_rows.h"

namespace waybill::store {
namespace {

TEST(PackedRows, ComeBackTheSameHoweverFarApartTheirFieldsAre) {
  const sim::Seeds seeds = sim::seeds(300);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    sim::Random random(seed);
    std::vector<std::array<std::uint64_t, 7>> fields(random.between(1, 256));
    for (std::size_t field = 0; field < 7; ++field) {
      const auto base = random.percent(20) ? ~0ULL - 9 : random.next();
      const auto unused_bits = random.below(64);
      for (auto& row : fields)
        row[field] = base + (random.next() >> unused_bits >> random.below(2));
    }
    Buffer page;
    pack_rows(array_in<Row>(bytes_of(fields)), page);
    std::vector<Row> rows(fields.size());
    const auto packed = PackedPage::of(page.view(), kFormatVersion, rows.size());
    ASSERT_TRUE(packed) << "seed " << seed;
    packed->unpack(rows);
    const auto one = random.below(rows.size());
    ASSERT_EQ(bytes_of((*packed)[one]), bytes_of(fields[one])) << "seed " << seed;
    ASSERT_EQ(bytes_of(rows), bytes_of(fields)) << "seed " << seed;
    ASSERT_FALSE(
        PackedPage::of(page.view().substr(0, page.size() - 1), kFormatVersion, rows.size()));
  }
}

/// Enough rows for the sorts and searches that a few hundred never reach.
class LargeRuns : public testing::Test {
 protected:
  static constexpr std::size_t kRows = 12'000;

  sim::Random random_{1};
  sim::SimDisk disk_{1};
  sim::SimStore opened_{
      disk_, 1, {.log_id = 1, .list_memtable_rows = 5000, .key_memtable_rows = 5000}};
  Store& store_ = opened_.store;
};

TEST_F(LargeRuns, AListYieldsEvenCrowdedAndNegativeRanksInOrder) {
  List& list = store_.list(ListId{1});
  std::vector<Place> expected;
  while (expected.size() < kRows) {
    const auto bits = random_.next() >> (random_.percent(50) ? 1 + random_.below(63) : 58);
    const Copy copy{&list, static_cast<std::int64_t>(bits) * (random_.percent(30) ? -1 : 1)};
    const auto added = store_.add({&copy, 1}, true, 0, {1, "x"});
    expected.push_back(added.first.place());
    if (expected.size() % 1000 == 0) opened_.settle({});
  }
  std::vector<Place> found;
  for (Page page; !page.at_end;) {
    page = list.browse(page.reached, 1000, IfCold::wait);
    for (const Row& row : page.rows) found.push_back(row.place());
  }
  std::ranges::sort(expected);
  EXPECT_TRUE(found == expected);
}

TEST_F(LargeRuns, KeysAreFoundAlsoWhereManyShareHalfAHash) {
  std::vector<KeyHash> keys;
  while (keys.size() < kRows) {
    const ListId high{random_.percent(30) ? ~0ULL / 3 * random_.below(4) : random_.next()};
    const auto low =
        keys.emplace_back(KeyHash{high, static_cast<std::int64_t>(random_.next())}).low;
    store_.keys().add(TimedKey{{high, low}, time_of(std::ssize(keys))}, true);
    if (keys.size() % 1000 == 0) opened_.settle({});
  }
  ASSERT_GE(store_.figures().files, 3);
  for (std::int64_t stamp = 0; const KeyHash key : keys) {
    ASSERT_EQ(store_.keys().find_timed(key, IfCold::wait).found.value().until, time_of(++stamp));
    ASSERT_FALSE(store_.keys().find_timed({key.high, key.low ^ 1}, IfCold::wait).found);
  }
}

}  // namespace
}  // namespace waybill::store
