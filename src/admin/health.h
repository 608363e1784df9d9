#pragma once

#include "admin/call.h"

namespace waybill::admin {

/// What blocks publishers, as RabbitMQ lists it. Only inside work for the core.
[[nodiscard]] json::array alarms_of(const Node& node);

}  // namespace waybill::admin
