#pragma once

#include <string>

#include "cluster/record.h"
#include "cluster/replica.h"

namespace waybill::cluster {

/// Why a node with this data directory must keep out of the cluster that etcd shows under that
/// name; empty if it need not.
[[nodiscard]] std::string objection(const View& view, const Replica& replica,
                                    const std::string& cluster);

}  // namespace waybill::cluster
