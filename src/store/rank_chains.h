#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "store/types.h"

namespace waybill::store {

/// Finds the rows of one rank among unsorted ones, which may only grow until `clear`.
class RankChains {
 public:
  /// Takes in the rows that it has not seen yet, and returns how many those were.
  std::size_t catch_up(std::span<const Row> rows) {
    const std::size_t seen = previous_.size();
    for (const Row& row : rows.subspan(seen)) {
      const auto number = static_cast<std::uint32_t>(previous_.size() + 1);
      previous_.push_back(std::exchange(last_[row.rank], number));
      lowest_id_ = std::min(lowest_id_, row.id);
    }
    return rows.size() - seen;
  }

  [[nodiscard]] MessageId lowest_id() const { return lowest_id_; }

  /// The newest comes first.
  template <typename Visit>
  void for_each(std::span<const Row> rows, std::int64_t rank, const Visit& visit) const {
    const auto last = last_.find(rank);
    if (last == last_.end()) return;
    for (auto number = last->second; number != 0; number = previous_[number - 1]) {
      visit(rows[number - 1]);
    }
  }

  void clear() {
    last_.clear();
    previous_.clear();
    lowest_id_ = kLastPlace.id;
  }

 private:
  // Rows are numbered from 1.
  boost::unordered_flat_map<std::int64_t, std::uint32_t> last_;
  std::vector<std::uint32_t> previous_;
  MessageId lowest_id_ = kLastPlace.id;
};

}  // namespace waybill::store
