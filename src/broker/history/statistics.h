#pragma once

#include "broker/history/lateness.h"

namespace waybill::broker {

struct QueueChurn {
  std::uint64_t declared = 0;
  std::uint64_t created = 0;
  std::uint64_t deleted = 0;
};

/// What the broker has counted since its start.
struct Statistics {
  Counters totals;
  Lateness lateness;
  QueueChurn queue_churn;
  std::uint64_t trace_events_dropped = 0;
};

}  // namespace waybill::broker
