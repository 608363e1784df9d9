#pragma once

#include "admin/call.h"
#include "admin/writer.h"

namespace waybill::admin {

/// The broker's own series, `waybill_*`. Not inside work for the core.
[[nodiscard]] Writer waybill_metrics(const Call& call, bool per_queue);

}  // namespace waybill::admin
