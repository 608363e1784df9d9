#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "store/types.h"

namespace waybill::store {

/// For each segment that is needed, the size of its records, counted once for each copy.
class LiveBytes {
 public:
  using Map = boost::unordered_flat_map<Offset, std::uint64_t>;

  LiveBytes() = default;
  LiveBytes(const LiveBytes&) = delete;
  LiveBytes& operator=(const LiveBytes&) = delete;

  void add(Offset segment, std::uint64_t bytes) {
    if (recent_ == nullptr || recent_->first != segment) [[unlikely]] {
      open(segment);
    }
    recent_->second += bytes;
  }

  /// Returns false if the segment has none.
  [[nodiscard]] bool remove(Offset segment, std::uint64_t bytes) {
    if ((recent_ == nullptr || recent_->first != segment) && !find(segment)) return false;
    if ((recent_->second -= bytes) == 0) [[unlikely]] {
      erase(segment);
    }
    return true;
  }

  [[nodiscard]] std::uint64_t in(Offset segment) const {
    const auto found = map_.find(segment);
    return found == map_.end() ? 0 : found->second;
  }
  [[nodiscard]] const Map& all() const { return map_; }

 private:
  [[gnu::noinline]] void open(Offset segment) { recent_ = &*map_.try_emplace(segment).first; }

  [[gnu::noinline]] bool find(Offset segment) {
    const auto found = map_.find(segment);
    recent_ = found == map_.end() ? nullptr : &*found;
    return recent_ != nullptr;
  }

  [[gnu::noinline]] void erase(Offset segment) {
    map_.erase(segment);
    recent_ = nullptr;
  }

  Map map_;
  Map::value_type* recent_ = nullptr;  ///< Messages come and go in stretches of one segment.
};

}  // namespace waybill::store
