#pragma once

#include "store/list.h"

namespace waybill::store {

/// One call of `List::with_rank`. Each source lowers the last id that can still be among the first
/// rows, so the newer runs are mostly not read at all.
class RankSearch {
 public:
  RankSearch(const List& list, ListIndex& index, Place after, std::size_t limit)
      : list_(list),
        index_(index),
        after_(after),
        limit_(limit),
        page_{.reached = {after.rank, kLastPlace.id}, .at_end = true} {}

  /// False if a read was deferred.
  [[nodiscard]] bool search_runs(IfCold if_cold);
  void search(const Memtable& memtable);
  [[nodiscard]] Page finish() { return std::move(page_); }

 private:
  [[nodiscard]] bool search(const Run& run, IfCold if_cold);
  void end_at(Place place) {
    page_.reached = place;
    page_.at_end = false;
  }
  void keep_first();

  const List& list_;
  ListIndex& index_;
  Place after_;
  std::size_t limit_;
  Page page_;
};

}  // namespace waybill::store
