#pragma once

#include "broker/handover/parcel.h"

namespace waybill::broker {

/// Stores another broker's message in the state that it had there. It is never a duplicate, unless
/// the same parcel has come before, and a full queue nacks it whatever its `x-overflow`.
///
/// One with a schedule key gives way to a message that was published here under that key, which is
/// the newer of the two.
[[nodiscard]] Result<Published> take_in(Holder& holder, const Parcel& parcel, Commit commit);

}  // namespace waybill::broker
