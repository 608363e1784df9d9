#pragma once

#include <array>

#include "broker/history/lateness.h"

namespace waybill::broker {

struct QueueChurn {
  std::uint64_t declared = 0;
  std::uint64_t created = 0;
  std::uint64_t deleted = 0;
};

/// How many published bodies there were of each size.
struct BodySizes {
  /// The largest of each class but the last, in bytes. They are RabbitMQ's.
  static constexpr std::array<std::uint64_t, 8> kBounds{
      100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 50'000'000, 100'000'000};

  void add(std::uint64_t bytes) {
    std::size_t at = 0;
    while (at < kBounds.size() && bytes > kBounds[at]) ++at;
    ++counts[at];
    total_bytes += bytes;
  }

  std::uint64_t total_bytes = 0;
  std::array<std::uint64_t, kBounds.size() + 1> counts{};
};

/// What the broker has counted since its start.
struct Statistics {
  Counters totals;
  std::uint64_t resends = 0;  ///< Dropped by their publish id, and so not among the published.
  std::uint64_t targets_reached = 0;  ///< By publishes: one for each queue.
  BodySizes body_sizes;
  Lateness lateness;
  QueueChurn queue_churn;
  std::uint64_t trace_events_dropped = 0;
};

}  // namespace waybill::broker
