#include "store/key_index.h"

#include <xxhash.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "store/merge.h"

namespace waybill::store {
namespace {

constexpr std::uint32_t kNoRow = ~0U;

const Row* newest_in(const KeyIndex::Table* table, KeyHash key) {
  if (table == nullptr) return nullptr;
  for (auto at = static_cast<std::uint32_t>(table->earlier.size()); at < table->rows.size(); ++at) {
    const auto [head, is_first] = table->newest.try_emplace(table->rows[at].list, at);
    table->earlier.push_back(is_first ? kNoRow : std::exchange(head->second, at));
  }
  const auto head = table->newest.find(key.high);
  if (head == table->newest.end()) return nullptr;
  for (auto at = head->second; at != kNoRow; at = table->earlier[at]) {
    if (table->rows[at].rank == key.low) return &table->rows[at];
  }
  return nullptr;
}

}  // namespace

KeyHash hash_key(std::string_view key, std::uint64_t seed) {
  const auto hash = XXH3_128bits_withSeed(key.data(), key.size(), seed);
  return {ListId{hash.high64}, static_cast<std::int64_t>(hash.low64)};
}

KeyLookup KeyIndex::newest(KeyHash key, IfCold if_cold) const {
  for (const auto& run : runs_) run->prefetch_filter(key.high);
  for (const Table* table : {&fresh_, static_cast<const Table*>(frozen_.get())}) {
    if (const Row* row = newest_in(table, key)) return {*row};
  }
  const RowKey first{key.high, {key.low, 0}};
  const RowKey last{key.high, {key.low, kLastPlace.id}};
  for (auto newer = runs_.rbegin(); newer != runs_.rend(); ++newer) {
    const Run& run = **newer;
    if (!run.may_hold(key.high)) continue;
    // The key's last row is on the last page that does not start after it.
    const auto pages = run.pages();
    const auto after = std::ranges::upper_bound(pages, last, {}, &Run::Fence::first);
    if (after == pages.begin() || after[-1].last < first) continue;
    const auto page = static_cast<std::size_t>(after - pages.begin()) - 1;
    if (!run.read(page, 1, page_, reader_, if_cold)) return {.deferred = true};
    const Row& row = std::ranges::upper_bound(page_, last, {}, key_of)[-1];
    if (key_of(row) >= first) return {row};
  }
  return {};
}

std::vector<Row> KeyIndex::all(ListId high) const {
  std::vector<Row> rows;
  const auto matches = [high](const Row& row) { return row.list == high; };
  std::ranges::copy_if(fresh_.rows, std::back_inserter(rows), matches);
  if (frozen_) std::ranges::copy_if(frozen_->rows, std::back_inserter(rows), matches);
  Merge merge(reader_, IfCold::wait, {high, {}}, {high, kLastPlace});
  for (const auto& run : runs_) {
    if (run->may_hold(high)) merge.add(*run);
  }
  while (const Row* row = merge.next()) rows.push_back(*row);
  return rows;
}

std::shared_ptr<const KeyIndex::Table> KeyIndex::freeze() {
  if (fresh_.rows.empty()) return nullptr;
  frozen_ = std::make_shared<Table>(std::exchange(fresh_, std::exchange(spare_, {})));
  return frozen_;
}

void KeyIndex::thaw() {
  if (!frozen_) return;
  spare_ = std::move(*std::exchange(frozen_, nullptr));
  spare_.rows.clear();
  spare_.earlier.clear();
  spare_.newest.clear();
}

void KeyIndex::release_memory() {
  spare_ = {};
  if (fresh_.rows.empty()) fresh_ = {};
}

}  // namespace waybill::store
