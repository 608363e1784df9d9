#include "store/key_table.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace waybill::store {

inline std::uint32_t& KeyTable::slot_for(ListId high) {
  for (std::uint64_t at = raw(high);; ++at) {
    std::uint32_t& slot = slots_[at & mask()];
    if (slot == 0 ||
        ((slot & ~mask()) == tag_of(high) && rows_[(slot & mask()) - 1].list == high)) {
      return slot;
    }
  }
}

void KeyTable::index_new_rows() {
  if (2 * rows_.size() > slots_.size()) {
    slots_.assign(std::bit_ceil(2 * rows_.size()), 0);
    indexed_ = 0;
  }
  constexpr std::size_t kRowsAhead = 16;
  while (indexed_ < rows_.size()) {
    if (indexed_ + kRowsAhead < rows_.size()) prefetch(rows_[indexed_ + kRowsAhead].list);
    const ListId high = rows_[indexed_++].list;
    slot_for(high) = tag_of(high) | indexed_;
  }
}

const Row* KeyTable::last(ListId high) {
  if (indexed_ < rows_.size()) index_new_rows();
  const std::uint32_t slot = slot_for(high);
  return slot == 0 ? nullptr : &rows_[(slot & mask()) - 1];
}

void KeyTable::clear() {
  rows_.clear();
  if (std::exchange(indexed_, 0) != 0) std::ranges::fill(slots_, 0);
}

}  // namespace waybill::store
