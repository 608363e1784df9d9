#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "store/types.h"

namespace waybill::store {

/// Rows of keys that are not in a run yet, in the order of their arrival. Any thread may read
/// `rows` of a table that no longer grows.
///
/// A slot takes four bytes, so a look-up and the insertion after it touch one cache line. A general
/// hash map touches two, in four times the memory.
class KeyTable {
 public:
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

  void add(const Row& row) {
    copy_fields(row, rows_.emplace_back());
    // A table is far larger than the CPU's cache.
    __builtin_prefetch(rows_.data() + std::min(rows_.size() + 16, rows_.capacity()), 1);
  }

  /// Requires that `old` is among `rows`, and has the same hash.
  void replace(const Row& old, const Row& row) { copy_fields(row, rows_[&old - rows_.data()]); }

  /// The last row with that half of a hash, or null. Valid until the next `add`.
  [[nodiscard]] const Row* last(ListId high);

  void prefetch(ListId high) const { __builtin_prefetch(&slots_[raw(high) & mask()]); }

  /// Keeps the memory.
  void clear();

 private:
  [[nodiscard]] std::uint32_t mask() const { return static_cast<std::uint32_t>(slots_.size() - 1); }
  [[nodiscard]] std::uint32_t tag_of(ListId high) const {
    return static_cast<std::uint32_t>(raw(high) >> 32U) & ~mask();
  }
  [[nodiscard]] std::uint32_t& slot_for(ListId high);
  void index_new_rows();

  std::vector<Row> rows_;

  /// 0 if free. Else a row's number from 1, and above `mask` more bits of its hash.
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(2);
  std::uint32_t indexed_ = 0;  ///< Rows get their slots in bulk, when a key is looked up.
};

}  // namespace waybill::store
