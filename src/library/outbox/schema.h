#pragma once

#include "waybill/sql.h"

namespace waybill::outbox {

/// Whether the table still has the NOTIFY trigger of Waybill 0.1.0, which `init` drops.
[[nodiscard]] bool has_notify_trigger(sql::Connection& database);

}  // namespace waybill::outbox
