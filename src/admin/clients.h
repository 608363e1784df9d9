#pragma once

#include "admin/listing.h"

namespace waybill::admin {

/// The consumers in the vhosts that the user sees, or those of the path's vhost, queue or channel.
[[nodiscard]] Listing consumer_listing(const Call& call);

struct ClientCounts {
  std::uint64_t connections = 0;
  std::uint64_t channels = 0;
};

/// Of all users for one who monitors, and otherwise of the caller. Not inside work for the core.
[[nodiscard]] ClientCounts count_clients(const Call& call);

}  // namespace waybill::admin
