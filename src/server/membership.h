#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/parsed.h"
#include "store/findings.h"

namespace waybill::server {

/// Marks a data directory as a cluster's.
inline constexpr std::string_view kMemberFile = "cluster-member";

/// In an HTTP request that a follower has forwarded, its name. No client can send such a header.
inline constexpr std::string_view kForwardedByHeader = ":forwarded-by";

struct NodeStatus {
  std::string name;
  bool running = false;
  bool leader = false;
  bool in_sync = false;
  /// Empty unless it is connected to the leader, or is a replica that has been.
  std::optional<std::uint64_t> lag_bytes;
  std::string report;  ///< What a connected follower last said of itself, for the HTTP API.
  std::optional<std::uint16_t> newest_format;  ///< That its release reads.
  store::DamageFigures damage;
  bool replica = false;
  bool following = false;  ///< The leader has heard from it lately.
};

struct ClusterStatus {
  std::uint64_t epoch = 0;
  std::size_t min_copies = 0;
  std::string etcd_error;  ///< Why etcd can record no change; empty if it can.
  std::vector<NodeStatus> nodes;
  std::uint16_t format = 0;  ///< That every node writes.
};

/// The cluster that a server leads. Use it on the core thread, while there is a broker.
class Membership {
 public:
  virtual ~Membership() = default;

  [[nodiscard]] virtual ClusterStatus status() const = 0;

  /// Starts to pass the lead to the node of that name, or with none to any that is in sync.
  /// Returns its name.
  [[nodiscard]] virtual Parsed<std::string> hand_over(std::string_view name) = 0;

  /// Starts to forget a node that has been stopped.
  [[nodiscard]] virtual Parsed<void> remove(std::string_view name) = 0;
};

}  // namespace waybill::server
