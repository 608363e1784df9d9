#pragma once

#include <string>

#include "cluster/options.h"

/// The two ways in which an operator, and not a leader, writes a cluster's record. Both throw one
/// line that names the cause.
namespace waybill::cluster {

/// False if the cluster exists already, which changes nothing.
[[nodiscard]] bool create_cluster(const EtcdSettings& settings);

/// Makes a stopped node's data the cluster's, whatever etcd has. Requires that no node is running.
void recover_cluster(const EtcdSettings& settings, const std::string& data_directory);

}  // namespace waybill::cluster
