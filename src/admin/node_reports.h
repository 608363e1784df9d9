#pragma once

#include <cstddef>
#include <vector>

#include "admin/call.h"

/// What only a node itself knows: its memory, disk, files, listeners and certificates. The leader
/// answers every request, so each follower sends it a report.
namespace waybill::admin {

/// This process's report. `figures` has RabbitMQ's fields of a node. Any thread may call it.
[[nodiscard]] json::object own_report(const Node& node, const server::Resources::Figures& used,
                                      std::size_t sockets);

struct ReportedNode {
  server::NodeStatus status;
  json::object report;  ///< Empty for a node that the leader does not hear from.
};

/// This node alone, or all of its cluster. Not inside work for the core.
[[nodiscard]] std::vector<ReportedNode> reported_nodes(const Call& call);

/// The name of the node that the client asked, which may have forwarded the request.
[[nodiscard]] std::string_view asked_node_name(const Call& call);

/// That node's report. Refuses with 503 if there is none.
[[nodiscard]] json::object asked_node_report(const Call& call);

}  // namespace waybill::admin
