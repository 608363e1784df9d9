#pragma once

#include "admin/call.h"

namespace waybill::admin {

/// Only inside work for the core. Refuses if memory has no room for it. True if it is new.
bool put_parameter(const Call& call, broker::Parameters& parameters, broker::Parameter parameter);

}  // namespace waybill::admin
