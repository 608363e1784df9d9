#include "broker/streams/row_cache.h"

#include <algorithm>

namespace waybill::broker {
namespace {

constexpr std::size_t kCachedStretchRows = 512;

}  // namespace

RowCache::Stretch RowCache::rows_from(const store::List& log, std::int64_t offset) {
  auto* slot = std::ranges::find_if(slots_, [&](const Slot& one) {
    return one.log == log.id() && one.from <= offset && offset < one.end;
  });
  if (slot == slots_.end()) {
    store::Page page = log.browse({offset}, kCachedStretchRows, IfCold::defer);
    if (page.deferred && page.rows.empty()) return {.deferred = true};
    const std::int64_t last = page.at_end ? log.last().rank : page.reached.rank;
    slot = std::ranges::min_element(slots_, {}, &Slot::used_at);
    *slot = {log.id(), offset, std::max(last, offset) + 1, 0, std::move(page.rows)};
  }
  slot->used_at = ++uses_;
  return {{std::ranges::lower_bound(slot->rows, offset, {}, &Row::rank), slot->rows.end()},
          slot->end};
}

}  // namespace waybill::broker
