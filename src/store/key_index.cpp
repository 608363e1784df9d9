#include "store/key_index.h"

#include <xxhash.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "store/merge.h"

namespace waybill::store {
namespace {

const Row* newest_in(KeyTable& table, KeyHash key) {
  const Row* last = table.last(key.high);
  if (last == nullptr || last->rank == key.low) return last;
  // Two keys share 64 bits of their hashes.
  for (const Row& row : std::views::reverse(table.rows())) {
    if (row.list == key.high && row.rank == key.low) return &row;
  }
  return nullptr;
}

}  // namespace

KeyHash hash_key(std::string_view key, std::uint64_t seed) {
  const auto hash = XXH3_128bits_withSeed(key.data(), key.size(), seed);
  return {ListId{hash.high64}, static_cast<std::int64_t>(hash.low64)};
}

bool KeyIndex::replace(const Row& row) {
  const Row* last = recent(row.list);
  if (last == nullptr || last->id != row.id) return false;
  memtable_.replace(*last, row);
  return true;
}

void KeyIndex::prefetch(ListId high) const {
  memtable_.prefetch(high);
  if (frozen_) frozen_->prefetch(high);
  for (const auto& run : std::views::reverse(runs_)) {
    run->prefetch_filter(high);
    if (found_in_run_) run->prefetch_fence(high);
  }
}

LookUp<Row> KeyIndex::newest(KeyHash key, IfCold if_cold) const {
  asked_ = true;
  found_in_run_ = false;
  meter_.add(cost::kLookUp);
  prefetch(key.high);
  for (KeyTable* table : {&memtable_, frozen_.get()}) {
    if (const Row* row = table ? newest_in(*table, key) : nullptr) return {*row};
  }
  const RowKey first{key.high, {key.low, {}}};
  const RowKey last{key.high, {key.low, kLastPlace.id}};
  for (auto newer = runs_.rbegin(); newer != runs_.rend(); ++newer) {
    const Run& run = **newer;
    if (!run.may_hold(key.high)) continue;
    meter_.add(cost::kSystemCall);
    const auto result = run.last_within(first, last, reader_, if_cold);
    found_in_run_ = result.found.has_value();
    if (result.found || result.deferred) return result;
  }
  return {};
}

std::vector<Row> KeyIndex::all(ListId high) const {
  std::vector<Row> rows;
  const auto matches = [high](const Row& row) { return row.list == high; };
  std::ranges::copy_if(memtable_.rows(), std::back_inserter(rows), matches);
  if (frozen_) std::ranges::copy_if(frozen_->rows(), std::back_inserter(rows), matches);
  Merge merge(reader_, IfCold::wait, {high, {}}, {high, kLastPlace});
  for (const auto& run : runs_) {
    if (run->may_hold(high)) merge.add(*run);
  }
  while (const Row* row = merge.next()) rows.push_back(*row);
  return rows;
}

std::uint64_t KeyIndex::visit_memory(std::uint64_t first, std::size_t limit,
                                     const Visit& visit) const {
  const bool is_frozen = frozen_ && first < rows_before_memtable_;
  const std::span<const Row> rows = is_frozen ? frozen_->rows() : memtable_.rows();
  const std::uint64_t start = rows_before_memtable_ - (is_frozen ? rows.size() : 0);
  const std::size_t skipped = std::max(first, start) - start;
  const std::size_t count = std::min(limit, rows.size() - skipped);
  std::ranges::for_each(rows.subspan(skipped, count), visit);
  meter_.add(count * cost::kRow);
  return start + skipped + count;
}

KeyScan KeyIndex::visit_runs(RowKey after, std::size_t limit, const Visit& visit) const {
  constexpr std::size_t kPagesPerRead = 8;
  Merge merge(reader_, IfCold::defer, after, {ListId{~0ULL}, kLastPlace}, kPagesPerRead);
  for (const auto& run : runs_) merge.add(*run);
  std::size_t visited = 0;
  for (const Row* row = nullptr; visited < limit && (row = merge.next()) != nullptr; ++visited) {
    after = key_of(*row);
    visit(*row);
  }
  meter_.add((visited * cost::kRow) + (merge.reads() * cost::kSystemCall));
  return {after, visited < limit && !merge.deferred(), merge.deferred()};
}

std::shared_ptr<const KeyTable> KeyIndex::freeze() {
  if (memtable_.rows().empty()) return nullptr;
  rows_before_memtable_ += memtable_rows();
  frozen_ = std::make_shared<KeyTable>(std::exchange(memtable_, std::exchange(spare_, {})));
  return frozen_;
}

void KeyIndex::thaw() {
  if (!frozen_) return;
  spare_ = std::move(*std::exchange(frozen_, nullptr));
  spare_.clear();
}

void KeyIndex::release_memory() {
  spare_ = {};
  if (memtable_.rows().empty()) memtable_ = {};
}

}  // namespace waybill::store
