#pragma once

#include <vector>

#include "broker/inspection/listing.h"

namespace waybill::broker {

/// Starts or prolongs a loan: the holder's timers and deliveries stand still for a few seconds, so
/// that what is on its way to another broker does not go on here too.
void lend(Holder& holder);
void end_loan(Holder& holder);

/// The states of a holder, in the order in which they must arrive elsewhere.
[[nodiscard]] std::vector<State> states_to_lend(Holder& holder);

}  // namespace waybill::broker
