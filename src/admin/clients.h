#pragma once

#include <string_view>

#include "admin/call.h"

namespace waybill::admin {

/// The consumers of one queue of the path's vhost.
[[nodiscard]] json::array consumers_of(const Call& call, std::string_view queue);

/// Only for use inside work for the core.
void close_connections_of(const Call& call, std::string_view user, std::string_view reason);

}  // namespace waybill::admin
