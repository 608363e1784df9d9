#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/host_port.h"
#include "server/server.h"

namespace waybill::admin {

struct Listener {
  std::string protocol;  ///< RabbitMQ's word: amqp, amqp/ssl, http, https or http/prometheus.
  HostPort address;
};

/// The process that the API speaks for.
struct Node {
  server::Server& server;
  const std::string name;
  const std::shared_ptr<const tls::ServerContext> tls;  ///< Null without a TLS listener.
  /// Other parts' figures, in Prometheus's text format. It may block, and may be empty.
  const std::function<std::string()> more_metrics;
  std::vector<Listener> listeners;  ///< Complete before the broker's first turn.
  const server::SteadyTime started_at = std::chrono::steady_clock::now();

  /// Only on the broker's thread. A disk that refuses writes raises the disk alarm too.
  [[nodiscard]] server::Resources::Figures resources() const {
    server::Resources::Figures figures = server.resources();
    figures.disk_alarm |= !server.broker().store().trouble().empty();
    return figures;
  }
};

}  // namespace waybill::admin
