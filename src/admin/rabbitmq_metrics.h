#pragma once

#include "admin/call.h"

/// The answers of the metrics listener, under RabbitMQ's names. The node that has the broker counts
/// every client, queue and message, and any other node only its own process. So a sum over a
/// cluster counts nothing twice. Refusals are thrown.
namespace waybill::admin {

[[nodiscard]] http::Response scrape_broker(const Call& call);

/// `used` is what the node has last measured.
[[nodiscard]] http::Response scrape_follower(const Node& node,
                                             const server::Resources::Figures& used,
                                             const http::Request& request);

}  // namespace waybill::admin
