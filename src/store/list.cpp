#include "store/list.h"

#include <algorithm>
#include <numeric>

#include "store/merge.h"
#include "store/rank_search.h"

namespace waybill::store {
namespace {

/// What the windows of all lists that read from runs have between them.
constexpr std::size_t kWindowRowsShared = 32768;

/// The first `limit` wanted rows in a range, sorted. One pass is cheaper than keeping timers sorted
/// as they arrive, since most of them are written to a run without ever being asked for.
template <typename Wanted>
std::vector<Row> select_first(const Memtable& memtable, Place after, Place last, std::size_t limit,
                              const Wanted& wanted) {
  std::vector<Row> chosen;
  if (memtable.sorted) {
    auto row = std::ranges::upper_bound(memtable.rows, after, {}, &Row::place);
    chosen.reserve(std::min(limit, static_cast<std::size_t>(memtable.rows.end() - row)));
    for (; row != memtable.rows.end() && row->place() <= last && chosen.size() < limit; ++row) {
      if (wanted(*row)) chosen.push_back(*row);
    }
    return chosen;
  }
  for (const Row& row : memtable.rows) {
    if (row.place() > last || row.place() <= after || !wanted(row)) continue;
    chosen.push_back(row);
    if (chosen.size() == 2 * limit) {
      const auto kept = chosen.begin() + static_cast<std::ptrdiff_t>(limit) - 1;
      std::ranges::nth_element(chosen, kept, RowOrder{});
      last = kept->place();
      chosen.resize(limit);
    }
  }
  std::ranges::sort(chosen, RowOrder{});
  return chosen;
}

constexpr Place just_before(Place place) { return {place.rank, place.id - 1}; }

}  // namespace

List::List(const SavedList& saved, Purges purges, ListIndex& index)
    : id_(saved.id),
      index_(index),
      waiting_{Tally{}, saved.durable},
      horizon_(saved.floor),
      last_(saved.last),
      highest_stamp_(saved.highest_stamp),
      last_flushed_(saved.last),
      taken_before_start_(saved.taken_through),
      purges_(std::move(purges)),
      durable_(true),
      closed_(saved.closed != 0) {}

SavedList List::save() const {
  return {id_,
          Tally(waiting_[1]) += taken_[1],
          floor(),
          last_,
          ever_taken_through(),
          highest_stamp_,
          closed_ ? 1U : 0U,
          purges_.spared.empty() ? 0U : 1U};
}

List::~List() {
  index_.memtable_rows -= memtable_.rows.size();
  if (Chained<Unflushed>::is_linked()) --index_.unflushed_lists;
  resize_window(kWindowMin);
}

Place List::floor() const {
  const Place front = window_.empty() ? horizon_ : just_before(window_.front().place());
  Place lowest = std::min(front, just_before(passed_.first(index_.live.durable)));
  if (!returned_.empty()) lowest = std::min(lowest, just_before(returned_.front().place()));
  return lowest;
}

void List::enlist() {
  index_.unflushed.push_back(*this);
  ++index_.unflushed_lists;
  // A list that goes on while its rows are being written is likely to get as many again. For a
  // few rows that guess is cheap at any time, and spares a wide fanout most of its allocations.
  // One that outruns its flushes gets room for all that it may reach, as growing copies in one
  // turn.
  constexpr std::size_t kManyRows = 48U << 10U;
  const std::size_t rows = frozen_ ? frozen_->rows.size() * 9 / 8 : few_rows_flushed_;
  memtable_.rows.reserve(rows < kManyRows ? rows : std::max(rows, 3 * kManyRows));
}

void List::insert_within_window(const Row& row) {
  window_.insert(row);
  if (window_.size() > 2 * window_rows_) {
    window_.truncate(window_rows_);
    horizon_ = window_.back().place();
  }
}

void List::pick(const Row& row) {
  touch();
  move(row, waiting_, taken_);
  if (!picked_) picked_ = std::make_unique<Ids>();
  picked_->insert(row.id);
}

void List::put_back(const Row& row) {
  move(row, taken_, waiting_);
  if (picked_ && picked_->erase(row.id) > 0) return;
  returned_.insert(row);
  if (taken().count > 0 || returned_.size() <= kWindowMax) return;
  // Nothing is taken any more, so the index has just what waits, and they need not stay in memory.
  horizon_ = just_before(returned_.front().place());
  last_taken_ = horizon_.id;
  returned_ = {};
  passed_ = {};
  window_.clear();
}

const Row* List::first_returned() {
  for (; !returned_.empty(); returned_.pop_front()) {
    if (holds(returned_.front())) return &returned_.front();
  }
  return nullptr;
}

const Row* List::first_unpicked() {
  const Row* row = first_held();
  for (; row != nullptr && picked_->erase(row->id) > 0; row = first_held()) {
    index_.meter.add(cost::kRow);
    if (!returned_.empty()) {
      returned_.pop_front();
    } else {
      taken_through_ = std::max(taken_through_, last_taken_ = row->id);
      pass();
    }
  }
  return row;
}

bool List::is_purged(MessageId id) const { return purges_.hides(id); }

template <typename Wanted>
Page List::scan(Place after, Place last, std::size_t limit, IfCold if_cold,
                const Wanted& wanted) const {
  Page page{.reached = after};
  auto memtable = select_first(memtable_, after, last, limit, wanted);
  index_.meter.add(cost::kRowScan *
                   (memtable_.sorted ? memtable.size() : memtable_.rows.size() / 4));
  if (after >= last_flushed_ && memtable.size() <= limit) {
    page.at_end = memtable.size() < limit;
    page.reached = page.at_end ? std::max(after, last) : memtable.back().place();
    page.rows = std::move(memtable);
    return page;
  }
  Merge merge(index_.reader, if_cold, {id_, after}, {id_, last});
  merge.add(std::move(memtable));
  if (frozen_) merge.add(select_first(*frozen_, after, last, limit, wanted));
  for (const auto& run : index_.runs) merge.add(*run);

  std::size_t seen = 0;
  for (; seen < kRowsExaminedMax && page.rows.size() < limit; ++seen) {
    const Row* row = merge.next();
    if (row == nullptr) {
      page.deferred = merge.deferred();
      page.at_end = !page.deferred;
      if (page.at_end) page.reached = std::max(after, last);
      break;
    }
    page.reached = row->place();
    if (wanted(*row)) page.rows.push_back(*row);
  }
  index_.meter.add((seen * cost::kRowScan) + (index_.runs.size() * cost::kLookUp) +
                   (merge.reads() * 2 * cost::kSystemCall));
  return page;
}

void List::resize_window(std::size_t rows) {
  index_.paging_lists -= window_rows_ > kWindowMin ? 1 : 0;
  index_.paging_lists += rows > kWindowMin ? 1 : 0;
  window_rows_ = rows;
}

const Row* List::refill() {
  const std::size_t share = kWindowRowsShared / (index_.paging_lists + 1);
  if (share < window_rows_ / 2) window_.shrink_to_fit();
  resize_window(std::clamp(std::min(2 * window_rows_, share), 2 * kWindowMin, kWindowMax));
  touch();
  const Page page = scan(horizon_, last_, window_rows_, IfCold::defer,
                         [this](const Row& row) { return holds(row); });
  horizon_ = page.reached;
  for (const Row& row : page.rows) window_.push_back(row);
  if (!window_.empty()) return &window_.front();
  if (!page.at_end && !page.deferred) index_.wants_turn = true;
  return nullptr;
}

Page List::browse(Place after, std::size_t limit, IfCold if_cold) const {
  Page page;
  returned_.for_each_after(after, [&](const Row& row) {
    if (holds_unpicked(row)) page.rows.push_back(row);
    return page.rows.size() < limit;
  });
  if (page.rows.size() == limit) {
    page.reached = page.rows.back().place();
    return page;
  }
  const auto window = window_.rows();
  for (auto row = std::ranges::upper_bound(window, after, {}, &Row::place); row != window.end();
       ++row) {
    if (!holds_unpicked(*row)) continue;
    page.rows.push_back(*row);
    page.reached = row->place();
    if (page.rows.size() == limit) return page;
  }
  Page rest = scan(std::max(after, horizon_), last_, limit - page.rows.size(), if_cold,
                   [this](const Row& row) { return holds_unpicked(row); });
  rest.rows.insert(rest.rows.begin(), page.rows.begin(), page.rows.end());
  return rest;
}

Page List::browse_all(Place after, std::size_t limit, IfCold if_cold) const {
  if (taken().count == 0) return browse(after, limit, if_cold);
  return scan(after, last_, limit, if_cold, [this](const Row& row) { return holds(row); });
}

Page List::with_rank(Place after, std::size_t limit, IfCold if_cold) const {
  if (last_ <= after) return {.reached = after, .at_end = true};
  RankSearch search(*this, index_, after, limit);
  if (!search.search_runs(if_cold)) return {.reached = after, .deferred = true};
  if (frozen_) search.search(*frozen_);
  search.search(memtable_);
  return search.finish();
}

Page List::next_to_sweep(std::size_t limit) const {
  const Sweep& sweep = purges_.sweeps.front();
  return scan(sweep.reached, sweep.last, limit, IfCold::defer, [&](const Row& row) {
    return sweep.covers(row.id) && index_.live.contains(row) && !purges_.spares(row.id);
  });
}

std::vector<std::uint64_t> List::histogram(std::span<const std::int64_t> bounds) const {
  std::vector<std::uint64_t> counts(bounds.size() + 1);
  const auto note = [&](std::int64_t rank, std::uint64_t weight) {
    counts[static_cast<std::size_t>(std::ranges::upper_bound(bounds, rank) - bounds.begin())] +=
        weight;
  };
  const std::uint64_t total = waiting().count;
  if (total <= kExactHistogramMax) {
    for (const Row& row : browse({}, kExactHistogramMax, IfCold::wait).rows) note(row.rank, 1);
  } else {
    for (const Memtable* memtable : {&memtable_, frozen_.get()}) {
      if (memtable == nullptr) continue;
      for (const Row& row : memtable->rows) note(row.rank, holds(row) ? 1 : 0);
    }
    for (const auto& run : index_.runs) {
      for (const auto& page : run->pages().subspan(run->page_after({id_, floor()}))) {
        if (page.last.list != id_) break;
        note(page.last.place.rank, page.rows);
      }
    }
  }
  const auto noted = std::reduce(counts.begin(), counts.end());
  for (auto& count : counts) {
    if (count != 0) count = static_cast<std::uint64_t>(__uint128_t{count} * total / noted);
  }
  counts.pop_back();
  return counts;
}

void List::skip_all() {
  returned_ = {};
  window_.clear();
  horizon_ = last_;
  if (!picked_) return;
  for (const MessageId id : *picked_) {
    passed_.add({0, id}, index_.live.durable);
    last_taken_ = std::max(last_taken_, id);
  }
  taken_through_ = std::max(taken_through_, last_taken_);
  picked_.reset();
}

void List::prune_memtable() {
  index_.memtable_rows -=
      std::erase_if(memtable_.rows, [this](const Row& row) { return !index_.live.contains(row); });
  if (memtable_.chains) memtable_.chains->clear();
  if (!memtable_.rows.empty()) return;
  memtable_.chains.reset();
  memtable_.sorted = true;
  // Memory is kept for a busy list, but must not add up over many.
  if (index_.unflushed_lists > kWindowMax) memtable_.rows.shrink_to_fit();
  Chained<Unflushed>::unlink();
  --index_.unflushed_lists;
}

std::shared_ptr<const Memtable> List::freeze() {
  Chained<Unflushed>::unlink();
  --index_.unflushed_lists;
  Memtable memtable = std::exchange(memtable_, {});
  if (memtable.rows.empty()) return nullptr;
  index_.memtable_rows -= memtable.rows.size();
  few_rows_flushed_ = static_cast<std::uint8_t>(std::min(memtable.rows.size(), kWindowMin / 2));
  frozen_ = std::make_shared<const Memtable>(std::move(memtable));
  last_flushed_ = last_;
  return frozen_;
}

void List::release_memory() {
  passed_.release_memory(index_.live.durable);
  memtable_.rows.shrink_to_fit();
  memtable_.chains.reset();
  few_rows_flushed_ = 0;
  if (picked_ && picked_->empty()) picked_.reset();
  window_.shrink_to_fit();
  resize_window(kWindowMin);
}

}  // namespace waybill::store
