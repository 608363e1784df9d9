#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "store/types.h"

namespace waybill::store {

/// Sorted rows in one piece of memory, cheap to take from the front and to add near either end.
class RowDeque {
 public:
  [[nodiscard]] bool empty() const { return head_ == rows_.size(); }
  [[nodiscard]] std::size_t size() const { return rows_.size() - head_; }
  [[nodiscard]] std::size_t capacity() const { return rows_.capacity(); }
  [[nodiscard]] const Row& front() const { return rows_[head_]; }
  [[nodiscard]] const Row& back() const { return rows_.back(); }
  [[nodiscard]] std::span<const Row> rows() const { return std::span(rows_).subspan(head_); }

  void pop_front() {
    if (++head_ == rows_.size()) clear();
  }

  void push_back(const Row& row) {
    if (rows_.size() == rows_.capacity() && head_ >= size()) {
      rows_.erase(rows_.begin(), first());
      head_ = 0;
    }
    copy_fields(row, rows_.emplace_back());
  }

  void insert(const Row& row) {
    const auto before = std::ranges::upper_bound(first(), rows_.end(), row, RowOrder{}) - first();
    if (static_cast<std::size_t>(before) * 2 >= size()) {
      push_back(row);
      std::shift_right(first() + before, rows_.end(), 1);
    } else {
      if (head_ == 0) {
        head_ = (size() / 2) + 1;
        rows_.insert(rows_.begin(), head_, Row{});
      }
      --head_;
      std::shift_left(first(), first() + before + 1, 1);
    }
    first()[before] = row;
  }

  [[nodiscard]] bool contains(Place place) const {
    return std::ranges::binary_search(rows(), place, {}, &Row::place);
  }

  void truncate(std::size_t count) { rows_.resize(head_ + count); }

  void clear() {
    rows_.clear();
    head_ = 0;
  }

  void shrink_to_fit() {
    rows_ = {first(), rows_.end()};
    rows_.shrink_to_fit();
    head_ = 0;
  }

 private:
  std::vector<Row>::iterator first() { return rows_.begin() + static_cast<std::ptrdiff_t>(head_); }

  std::vector<Row> rows_;
  std::size_t head_ = 0;
};

}  // namespace waybill::store
