#pragma once

#include "broker/types.h"
#include "store/list.h"

namespace waybill::broker {

/// The next thing that time will do to a holder.
struct Due {
  enum class What : std::uint8_t {
    nothing,
    unknown,
    release,
    discard,
    expiry,
    expiry_entry,
    disuse
  };

  What what = What::nothing;     ///< `unknown` while a list is being read from the disk.
  Place at = store::kLastPlace;  ///< Its rank is the time.
  store::List* list = nullptr;
  Row row;

  /// Looks at the front of `from`, whose rows are due at `time_of(row)`.
  template <typename TimeOf>
  void consider(What kind, store::List& from, const TimeOf& time_of) {
    const Row* front = from.front();
    if (front == nullptr) {
      if (!from.exhausted()) *this = {What::unknown, {}};
    } else if (const Place place{time_of(*front), front->id}; place < at) {
      *this = {kind, place, &from, *front};
    }
  }
};

}  // namespace waybill::broker
