#pragma once

#include <algorithm>
#include <vector>

#include "store/id_set.h"

namespace waybill::store {

/// The places of durable rows that have left a list's window, and whose messages may still exist.
/// A restart has to go back to the first of them.
class PassedPlaces {
 public:
  void add(Place place, const IdSet& live) {
    if (places_.size() >= size_max_) forget_gone(live);
    places_.push_back(place);
  }

  /// `kLastPlace` if none exists.
  [[nodiscard]] Place first(const IdSet& live) const {
    Place lowest = kLastPlace;
    for (const Place place : places_) {
      if (place < lowest && live.contains(place.id)) lowest = place;
    }
    return lowest;
  }

  void release_memory(const IdSet& live) {
    forget_gone(live);
    places_.shrink_to_fit();
  }

 private:
  static constexpr std::size_t kSizeMin = 32;

  [[gnu::noinline]] void forget_gone(const IdSet& live) {
    std::erase_if(places_, [&live](Place place) { return !live.contains(place.id); });
    size_max_ = std::max(kSizeMin, 2 * places_.size());
  }

  std::vector<Place> places_;
  std::size_t size_max_ = kSizeMin;
};

}  // namespace waybill::store
