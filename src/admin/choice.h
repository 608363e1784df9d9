#pragma once

#include "admin/fields.h"
#include "broker/inspection/listing.h"

namespace waybill::admin {

/// Reads `reason`, `error`, `group` and `failed`, of a listing's query or an action's body. Empty
/// if there is none. A field that is there never widens the choice: an empty `error` stands for the
/// messages that have none, and any other empty or null value is refused.
[[nodiscard]] broker::MessageFilter filter_from(const json::object& fields, broker::State state);

}  // namespace waybill::admin
