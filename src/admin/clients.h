#pragma once

#include <string_view>

#include "admin/call.h"

namespace waybill::admin {

/// The consumers of one queue of the path's vhost.
[[nodiscard]] json::array consumers_of(const Call& call, std::string_view queue);

struct ClientCounts {
  std::uint64_t connections = 0;
  std::uint64_t channels = 0;
};

/// Of all users for one who monitors, and otherwise of the caller. Only inside work for the core.
[[nodiscard]] ClientCounts count_clients(const Call& call);

}  // namespace waybill::admin
