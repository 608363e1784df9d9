#include "store/list.h"

#include <algorithm>
#include <numeric>

#include "store/merge.h"

namespace waybill::store {
namespace {

/// Bounds the time that one call spends stepping over garbage.
constexpr std::size_t kRowsExaminedMax = 32768;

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

List::List(const SavedList& saved, std::vector<Sweep> sweeps, ListIndex& index)
    : id_(saved.id),
      index_(index),
      waiting_{Tally{}, saved.durable},
      horizon_(saved.floor),
      last_(saved.last),
      highest_stamp_(saved.highest_stamp),
      last_flushed_(saved.last),
      taken_before_start_(saved.taken_through),
      sweeps_(std::move(sweeps)),
      durable_(true),
      closed_(saved.closed != 0) {}

SavedList List::save() const {
  return {id_,
          Tally(waiting_[1]) += taken_[1],
          floor(),
          last_,
          std::max(taken_through_, taken_before_start_),
          highest_stamp_,
          closed_ ? 1U : 0U};
}

Place List::floor() const {
  Place lowest = window_.empty() ? horizon_ : just_before(window_.front().place());
  for (const Place place : passed_) {
    if (index_.live.durable.contains(place.id)) lowest = std::min(lowest, just_before(place));
  }
  return lowest;
}

void List::enlist() {
  listed_ = true;
  index_.changed.push_back(this);
  // A list that goes on while its rows are being written is likely to get as many again.
  if (frozen_) memtable_.rows.reserve(frozen_->rows.size() * 9 / 8);
}

void List::insert_within_window(const Row& row) {
  window_.insert(row);
  if (window_.size() > 2 * window_rows_) {
    window_.truncate(window_rows_);
    horizon_ = window_.back().place();
  }
}

void List::put_back(const Row& row) {
  move(row, taken_, waiting_);
  window_.insert(row);
}

void List::remember_passed(Place place) {
  if (passed_.size() >= passed_max_) forget_passed();
  passed_.push_back(place);
}

void List::forget_passed() {
  std::erase_if(passed_, [this](Place place) { return !index_.live.durable.contains(place.id); });
  // A message that is put back and taken again is in here more than once.
  if (!std::ranges::is_sorted(passed_)) std::ranges::sort(passed_);
  passed_.erase(std::ranges::unique(passed_).begin(), passed_.end());
  passed_max_ = std::max(kWindowMin, 4 * passed_.size());
}

bool List::is_purged(MessageId id) const {
  return std::ranges::any_of(sweeps_, [id](const Sweep& sweep) { return sweep.covers(id); });
}

template <typename Wanted>
Page List::scan(Place after, Place last, std::size_t limit, IfCold if_cold,
                const Wanted& wanted) const {
  Page page{.reached = after};
  auto memtable = select_first(memtable_, after, last, limit, wanted);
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

  for (std::size_t seen = 0; seen < kRowsExaminedMax && page.rows.size() < limit; ++seen) {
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
  return page;
}

const Row* List::refill() {
  window_rows_ = std::min(2 * window_rows_, kWindowMax);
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
  const auto window = window_.rows();
  for (auto row = std::ranges::upper_bound(window, after, {}, &Row::place); row != window.end();
       ++row) {
    if (!holds(*row)) continue;
    page.rows.push_back(*row);
    page.reached = row->place();
    if (page.rows.size() == limit) return page;
  }
  Page rest = scan(std::max(after, horizon_), last_, limit - page.rows.size(), if_cold,
                   [this](const Row& row) { return holds(row); });
  rest.rows.insert(rest.rows.begin(), page.rows.begin(), page.rows.end());
  return rest;
}

Page List::next_to_sweep(std::size_t limit) const {
  const Sweep& sweep = sweeps_.front();
  return scan(sweep.reached, sweep.last, limit, IfCold::defer,
              [&](const Row& row) { return sweep.covers(row.id) && index_.live.contains(row); });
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
  window_.clear();
  horizon_ = last_;
}

void List::prune_memtable() {
  index_.memtable_rows -=
      std::erase_if(memtable_.rows, [this](const Row& row) { return !index_.live.contains(row); });
  if (memtable_.rows.empty()) memtable_.sorted = true;
}

std::shared_ptr<const Memtable> List::freeze() {
  listed_ = false;
  Memtable memtable = std::exchange(memtable_, {});
  if (memtable.rows.empty()) return nullptr;
  index_.memtable_rows -= memtable.rows.size();
  frozen_ = std::make_shared<const Memtable>(std::move(memtable));
  last_flushed_ = last_;
  return frozen_;
}

void List::release_memory() {
  forget_passed();
  passed_.shrink_to_fit();
  memtable_.rows.shrink_to_fit();
  window_.shrink_to_fit();
  window_rows_ = std::max(kWindowMin, window_rows_ / 4);
}

}  // namespace waybill::store
