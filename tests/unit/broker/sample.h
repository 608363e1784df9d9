#pragma once

#include "sim_broker.h"

namespace waybill::broker {

/// A small data directory with every kind of file, record, list, key and catalog entry that the
/// store keeps, left by a kill.
[[nodiscard]] sim::SimDisk::Contents make_sample();

/// Every message of every queue and exchange, as "VHOST NAME AREA: what a peek shows".
[[nodiscard]] std::vector<std::string> inventory(SimBroker& sim);

/// Checks all that `make_sample` leaves, by using it.
void expect_whole_sample(const sim::SimDisk::Contents& files, int version = store::kFormatVersion);

}  // namespace waybill::broker
