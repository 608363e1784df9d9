#pragma once

#include "cluster/sim_cluster.h"

namespace waybill::cluster {

/// Does one random harm to a machine, the network or etcd.
void make_fault(SimCluster& cluster);

/// Starts that share of the machines that are down.
void start_some(SimCluster& cluster, std::uint64_t percent);

}  // namespace waybill::cluster
