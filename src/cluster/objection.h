#pragma once

#include <string>

#include "cluster/data_directory.h"
#include "cluster/record.h"

namespace waybill::cluster {

/// Why a node with this data directory must keep out of the cluster that etcd shows under that
/// name; empty if it need not.
[[nodiscard]] std::string objection(const View& view, const DataDirectory& directory,
                                    const std::string& cluster);

}  // namespace waybill::cluster
