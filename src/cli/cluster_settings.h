#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/framework/command.h"
#include "cluster/options.h"

namespace waybill::cli {

/// The cluster's options as they are given, for `serve` and for `cluster`.
struct ClusterSettings {
  cluster::Options options;
  std::string etcd_password_file;
  std::optional<HostPort> peer;
  std::string secret_file;

  [[nodiscard]] std::vector<Option> etcd_options();
  [[nodiscard]] std::vector<Option> node_options();

  [[nodiscard]] bool is_given() const;

  /// These check what was given, read the files that it names, and throw if anything is wrong.
  [[nodiscard]] cluster::EtcdSettings etcd() const;

  /// Empty for a single node.
  [[nodiscard]] std::optional<cluster::Options> node() const;
};

}  // namespace waybill::cli
