#pragma once

#include <optional>

#include "broker/types.h"

namespace waybill::broker {

struct OldestReady {
  std::optional<WallTime> since;  ///< Empty if nothing is ready, or nothing is known yet.
  bool deferred = false;          ///< A later call may know better, once the disk has been read.
};

/// When the message that has been ready longest became so. A retry makes a message ready anew, and
/// a requeue with no wait does not. It looks only at the front of each lane, and never waits.
[[nodiscard]] OldestReady oldest_ready(const Queue& queue);

}  // namespace waybill::broker
