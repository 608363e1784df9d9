#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "store/types.h"

namespace waybill::store {

/// The rows that have been put back in a list, in order. They come back in any order, so they are
/// kept in short sorted stretches, and adding one costs the same however many there are.
class ReturnedRows {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Row& front() const { return stretches_.begin()->second.back(); }

  void pop_front() {
    --size_;
    stretches_.begin()->second.pop_back();
    if (stretches_.begin()->second.empty()) stretches_.erase(stretches_.begin());
  }

  void insert(const Row& row) {
    ++size_;
    const auto found = stretches_.lower_bound(row.place());
    Stretch& rows = found != stretches_.end() ? found->second : stretches_[kLastPlace];
    rows.insert(std::ranges::lower_bound(rows, row.place(), std::greater(), &Row::place), row);
    if (rows.size() < kStretchRowsMax) return;
    const auto earlier = rows.begin() + (kStretchRowsMax / 2);
    stretches_.emplace(earlier->place(), Stretch(earlier, rows.end()));
    rows.erase(earlier, rows.end());
  }

  [[nodiscard]] bool contains(Place place) const {
    const auto found = stretches_.lower_bound(place);
    return found != stretches_.end() &&
           std::ranges::binary_search(found->second, place, std::greater(), &Row::place);
  }

  /// Offers the rows after a place, until `visit` returns false.
  template <typename Visit>
  void for_each_after(Place after, const Visit& visit) const {
    for (auto found = stretches_.upper_bound(after); found != stretches_.end(); ++found) {
      for (auto row = found->second.rbegin(); row != found->second.rend(); ++row) {
        if (row->place() > after && !visit(*row)) return;
      }
    }
  }

 private:
  static constexpr std::size_t kStretchRowsMax = 32;
  /// Last row first, so that the front of the list is cheap to take.
  using Stretch = std::vector<Row>;

  /// By a place that none of its rows lies after, and that all of the next one's do.
  std::map<Place, Stretch> stretches_;
  std::size_t size_ = 0;
};

}  // namespace waybill::store
