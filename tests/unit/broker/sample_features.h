#pragma once

#include "sim_broker.h"

/// The part of the sample that format 1 lacks.
namespace waybill::broker {

/// Groups, errors, recurring messages, streams, a pause, parameters and what another broker has
/// handed over. It moves the clock on by a few seconds.
void add_later_features(SimBroker& sim);

/// Starts on `disk` as a cluster's leader, and is killed halfway through deleting a queue and a
/// vhost.
void lead_and_die(sim::SimDisk& disk, WallTime now);

/// Checks what those two leave, by using it.
void expect_later_features(SimBroker& sim);

}  // namespace waybill::broker
