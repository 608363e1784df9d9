#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "store/types.h"

namespace waybill::store {

/// A purge whose messages are hidden but not all removed yet.
struct Sweep {
  MessageId first_id{};
  MessageId end_id{};
  Place reached;
  Place last;

  [[nodiscard]] bool covers(MessageId id) const { return id >= first_id && id < end_id; }
};

/// The unfinished purges of one list.
struct Purges {
  std::vector<Sweep> sweeps;      ///< Oldest first.
  std::vector<MessageId> spared;  ///< Sorted. They were taken out of turn, so they stay.

  [[nodiscard]] bool empty() const { return sweeps.empty(); }
  [[nodiscard]] bool spares(MessageId id) const { return std::ranges::binary_search(spared, id); }
  [[nodiscard]] bool hides(MessageId id) const {
    return std::ranges::any_of(sweeps, [id](const Sweep& sweep) { return sweep.covers(id); }) &&
           !spares(id);
  }

  /// Within its range, the newest purge says what is spared.
  void begin(const Sweep& sweep, std::span<const MessageId> newly_spared) {
    sweeps.push_back(sweep);
    spared.erase(std::ranges::lower_bound(spared, sweep.first_id), spared.end());
    spared.insert(spared.end(), newly_spared.begin(), newly_spared.end());
  }
  void end_oldest() {
    sweeps.erase(sweeps.begin());
    if (sweeps.empty()) *this = {};
  }
};

}  // namespace waybill::store
