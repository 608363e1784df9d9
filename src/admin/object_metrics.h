#pragma once

#include <cstdint>

#include "admin/call.h"
#include "admin/scrape.h"
#include "admin/writer.h"

namespace waybill::admin {

/// RabbitMQ's series of queues, exchanges, connections and channels: for each, or summed.
struct ObjectMetrics {
  Writer writer;
  /// A detailed scrape counts only what it asks for.
  std::uint64_t connections = 0;
  std::uint64_t channels = 0;
  std::uint64_t consumers = 0;
  std::uint64_t queues = 0;
};

/// Has the core copy the figures, in slices. Without a call, as on a follower, there are no
/// objects.
[[nodiscard]] ObjectMetrics object_metrics(const Call* call, const Scrape& scrape);

}  // namespace waybill::admin
