#include "broker/inspection/listing.h"

#include <algorithm>
#include <charconv>

#include "broker/broker.h"
#include "broker/groups/groups.h"

namespace waybill::broker {
namespace {

/// A cursor's lanes in a grouped queue. No other queue has that many.
constexpr std::size_t kReturnedLane = 1000;
constexpr std::size_t kMergedLane = 1001;

}  // namespace

std::string Cursor::text() const {
  return fmt::format("{}_{}_{}", lane, after.rank, raw(after.id));
}

std::optional<Cursor> Cursor::parse(std::string_view text) {
  Cursor cursor;
  std::string_view rest = text;
  const auto read = [&rest](auto& number) {
    const auto used = std::from_chars(rest.begin(), rest.end(), number).ptr - rest.begin();
    rest.remove_prefix(std::min<std::size_t>(used + 1, rest.size()));
  };
  read(cursor.lane);
  read(cursor.after.rank);
  std::uint64_t id = 0;
  read(id);
  cursor.after.id = MessageId{id};
  return cursor.text() == text ? std::optional(cursor) : std::nullopt;
}

Progress Listing::turn_page(Holder& holder) {
  cursor_ = page_end_.value_or(cursor_);
  if (ids_ && ids_found_ == ids_->size()) return Progress::done;
  std::optional<store::Page> page = browse(holder);
  if (!page) return Progress::done;
  page_ = std::move(*page);
  at_ = 0;
  page_rows_ = std::min(2 * page_rows_, kPageRowsMax);
  page_end_ = page_.at_end ? Cursor{cursor_.lane + 1} : Cursor{cursor_.lane, page_.reached};
  holder.store().meter().add(cost::kLookUp +
                             (page_.rows.size() * (ids_ ? cost::kRow : cost::kRowScan)));
  if (state_ == State::retrying) {
    std::erase_if(page_.rows, [](const Row& row) { return row.stamp == 0; });
  }
  if (ids_) {
    std::erase_if(page_.rows,
                  [this](const Row& row) { return !recurs(row) && !is_chosen(row.id); });
    // Those in the returned lane are met again.
    if (cursor_.lane != kReturnedLane)
      ids_found_ += std::ranges::count_if(page_.rows, std::not_fn(recurs));
  }
  return page_.deferred && page_.rows.empty() ? Progress::waiting : Progress::more;
}

/// Empty past the last lane.
std::optional<store::Page> Listing::browse(Holder& holder) {
  if (state_ != State::ready) {
    if (cursor_.lane > 0) return std::nullopt;
    if (state_ == State::parked) return browse_by_id(holder.parked().list());
    if (state_ == State::recurring) {
      return holder.scheduled().recurring_list().browse(cursor_.after, page_rows_, IfCold::defer);
    }
    return holder.scheduled().browse(cursor_.after, page_rows_, IfCold::defer);
  }
  if (holder.kind() != Kind::queue) return std::nullopt;
  const auto& queue = static_cast<Queue&>(holder);
  // It starts again if the queue has come to be grouped, or has ceased to be.
  if ((queue.groups() != nullptr) != (cursor_.lane >= kReturnedLane)) {
    cursor_ = {queue.groups() != nullptr ? kReturnedLane : 0};
    ids_found_ = 0;
  }
  if (queue.groups() != nullptr) return browse_groups(queue);
  const auto lanes = queue.lanes();
  if (cursor_.lane >= lanes.size()) return std::nullopt;
  return browse_by_id(*lanes[lanes.size() - 1 - cursor_.lane]);
}

std::optional<store::Page> Listing::browse_groups(const Queue& queue) {
  if (cursor_.lane == kMergedLane) return browse_lanes_as_one(queue);
  if (cursor_.lane != kReturnedLane) return std::nullopt;
  if (queue.groups()->is_regrouping())
    return store::Page{.reached = cursor_.after, .deferred = true};
  const store::List& entries = queue.groups()->index().list(Part::returned);
  store::Page page = entries.browse(cursor_.after, page_rows_, IfCold::defer);
  std::erase_if(page.rows, [this](const Row& row) { return row.id >= end_id_; });
  for (Row& row : page.rows) {
    const std::int64_t key = row.rank;
    row = queue.row_of_entry(row);
    row.rank = key;  // For the cursor.
  }
  return page;
}

store::Page Listing::browse_lanes_as_one(const Queue& queue) {
  store::Page merged{.reached = store::kLastPlace, .at_end = true};
  for (const store::List* lane : queue.lanes()) {
    if (lane->waiting().count == 0) continue;
    const store::Page page = browse_by_id(*lane);
    merged.rows.insert(merged.rows.end(), page.rows.begin(), page.rows.end());
    if (!page.at_end) merged.reached = std::min(merged.reached, page.reached);
    merged.at_end &= page.at_end;
    merged.deferred |= page.deferred;
  }
  std::erase_if(merged.rows, [&](const Row& row) { return row.place() > merged.reached; });
  if (queue.lanes().size() > 1) std::ranges::sort(merged.rows, {}, &Row::id);
  return merged;
}

store::Page Listing::browse_by_id(const store::List& list) {
  Place after = cursor_.after;
  std::size_t rows = page_rows_;
  if (ids_) {
    const auto next = std::ranges::upper_bound(*ids_, after.id);
    if (next == ids_->end()) return {.at_end = true};
    after = {0, *next - 1};
    rows = std::min<std::size_t>(kPageRowsMin, ids_->end() - next);
  }
  store::Page page = list.browse(after, rows, IfCold::defer);
  page.at_end |= std::erase_if(page.rows, [this](const Row& row) { return row.id >= end_id_; }) > 0;
  return page;
}

bool Listing::has(Holder& holder, const Row& row) const {
  if (is_scheduled(state_)) return holder.scheduled().is_waiting(row);
  if (state_ == State::parked) return holder.parked().list().is_waiting(row);
  Row in_lane = row;
  if (!holder.settings().stream) in_lane.rank = 0;
  return static_cast<Queue&>(holder).lane_of(row).is_waiting(in_lane);
}

void Listing::pass_gone() {
  const bool may_have_run = recurs(ahead().front());
  pass();
  if (!may_have_run) return;
  at_ = page_.rows.size();
  page_end_.reset();
  page_rows_ = kPageRowsMin;
}

bool Listing::shows(Holder& holder, const Row& row, const Message& message) const {
  if (recurs(row)) return !ids_ || is_chosen(row.id) || is_chosen(message.notes.first_id);
  const Groups* groups =
      cursor_.lane == kMergedLane ? static_cast<Queue&>(holder).groups() : nullptr;
  return groups == nullptr || groups->part_of(row, message) != Part::returned;
}

}  // namespace waybill::broker
