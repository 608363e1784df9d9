#include "store/rank_search.h"

#include <algorithm>

#include "store/merge.h"

namespace waybill::store {

bool RankSearch::search_runs(IfCold if_cold) {
  const ListId hash = filter_hash(list_.id(), after_.rank);
  const auto may_have_rows = [this](const Run& run) {
    return run.has_filter() && run.summary().last_id > after_.id &&
           run.summary().first_id <= page_.reached.id;
  };
  for (const auto& run : index_.runs) {
    if (may_have_rows(*run)) run->prefetch_filter(hash);
  }
  index_.meter.add(cost::kMessage + (index_.runs.size() * cost::kRow));
  return std::ranges::all_of(index_.runs, [&](const auto& run) {
    return !may_have_rows(*run) || !run->may_hold(hash) || search(*run, if_cold);
  });
}

bool RankSearch::search(const Run& run, IfCold if_cold) {
  Merge merge(index_.reader, if_cold, {list_.id(), after_}, {list_.id(), page_.reached});
  merge.add(run);
  const std::size_t enough = page_.rows.size() + limit_;
  std::size_t seen = 0;
  while (const Row* row = merge.next()) {
    if (list_.holds(*row)) page_.rows.push_back(*row);
    if (++seen == List::kRowsExaminedMax || page_.rows.size() == enough) {
      end_at(row->place());
      break;
    }
  }
  index_.meter.add((seen * cost::kRowScan) + (merge.reads() * 2 * cost::kSystemCall));
  keep_first();
  return !merge.deferred();
}

void RankSearch::search(const Memtable& memtable) {
  if (memtable.rows.empty()) return;
  if (!memtable.chains) memtable.chains = std::make_unique<RankChains>();
  index_.meter.add(memtable.chains->catch_up(memtable.rows) * cost::kRow);
  if (memtable.chains->lowest_id() > page_.reached.id) return;
  const auto before = std::ssize(page_.rows);
  memtable.chains->for_each(memtable.rows, after_.rank, [this](const Row& row) {
    index_.meter.add(cost::kRowScan);
    if (row.id > after_.id && row.id <= page_.reached.id && list_.holds(row)) {
      page_.rows.push_back(row);
    }
  });
  std::reverse(page_.rows.begin() + before, page_.rows.end());
  keep_first();
}

void RankSearch::keep_first() {
  auto& rows = page_.rows;
  if (!std::ranges::is_sorted(rows, {}, &Row::id)) std::ranges::sort(rows, {}, &Row::id);
  if (rows.size() >= limit_) end_at(std::min(page_.reached, rows[limit_ - 1].place()));
  rows.erase(std::ranges::upper_bound(rows, page_.reached.id, {}, &Row::id), rows.end());
}

}  // namespace waybill::store
