#pragma once

#include <string>

#include "cluster/options.h"
#include "cluster/record.h"

/// The two ways in which an operator, and not a leader, writes a cluster's record. Both throw one
/// line that names the cause.
namespace waybill::cluster {

struct Identity;

/// False if the cluster exists already, which changes nothing.
[[nodiscard]] bool create_cluster(const EtcdSettings& settings);

/// What takes the place of `old` once that data directory has overruled it.
[[nodiscard]] Record recovered_record(const Identity& identity, const Record& old);

/// Makes a stopped node's data the cluster's, whatever etcd has. Requires that no node is running.
void recover_cluster(const EtcdSettings& settings, const std::string& data_directory);

}  // namespace waybill::cluster
