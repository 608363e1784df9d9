#include "broker/inspection/listing.h"

#include <algorithm>
#include <charconv>

#include "broker/broker.h"

namespace waybill::broker {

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
  if (ids_) {
    std::erase_if(page_.rows,
                  [this](const Row& row) { return !std::ranges::binary_search(*ids_, row.id); });
    ids_found_ += page_.rows.size();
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
  const auto lanes = static_cast<Queue&>(holder).lanes();
  if (cursor_.lane >= lanes.size()) return std::nullopt;
  return browse_by_id(*lanes[lanes.size() - 1 - cursor_.lane]);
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
  return static_cast<Queue&>(holder).lane_of(row).is_waiting(row);
}

}  // namespace waybill::broker
