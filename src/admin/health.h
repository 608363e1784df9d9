#pragma once

#include "admin/call.h"

namespace waybill::admin {

/// What blocks publishers, and an etcd that takes no changes, as RabbitMQ lists alarms. Only inside
/// work for the core.
[[nodiscard]] json::array alarms_of(const Node& node);

}  // namespace waybill::admin
