#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_port.h"
#include "broker/broker.h"

namespace waybill::admin {

struct ConsumerInfo {
  std::string queue;
  std::string tag;
  bool no_ack = false;
  bool exclusive = false;
  bool active = true;
  std::int64_t priority = 0;
  std::uint32_t prefetch = 0;
  Duration timeout{};
};

struct ChannelInfo {
  std::uint16_t number = 0;
  bool confirms = false;
  bool transactional = false;
  std::uint32_t prefetch = 0;
  std::uint64_t unacked = 0;
  std::uint64_t unconfirmed = 0;
  std::vector<ConsumerInfo> consumers;
};

struct ConnectionInfo {
  std::uint64_t id = 0;
  std::string user;
  std::string vhost;
  HostPort peer;
  HostPort local;
  bool tls = false;
  bool blocked = false;
  WallTime connected_at;
  std::uint32_t heartbeat_seconds = 0;
  std::uint32_t frame_max = 0;
  std::uint32_t channel_max = 0;
  std::string client_properties;  ///< A field table.
  std::vector<ChannelInfo> channels;
};

struct ClientCounts {
  std::uint64_t connections = 0;
  std::uint64_t channels = 0;
};

struct Listener {
  std::string protocol;  ///< RabbitMQ's word: amqp, amqp/ssl, http or https.
  HostPort address;
};

struct NodeInfo {
  std::string name;
  std::uint64_t memory_used = 0;
  std::uint64_t memory_max = 0;
  bool memory_alarm = false;
  std::uint64_t disk_free = 0;
  std::uint64_t disk_free_min = 0;
  bool disk_alarm = false;
  std::vector<Listener> listeners;
};

/// The server around the broker. All but `post` and `node_name` is called on the broker's thread.
class Host {
 public:
  virtual ~Host() = default;

  virtual void post(std::function<void()> work) = 0;
  [[nodiscard]] virtual std::string node_name() const = 0;
  [[nodiscard]] virtual NodeInfo node() = 0;
  [[nodiscard]] virtual std::vector<ConnectionInfo> connections() = 0;
  /// Of one user, or with null of all.
  [[nodiscard]] virtual ClientCounts count_clients(const std::string* user) = 0;
  virtual void close_connection(std::uint64_t id, std::string_view reason) = 0;
  [[nodiscard]] virtual amqp::Result<> check_publish(std::size_t property_bytes,
                                                     std::size_t body_bytes) = 0;
};

}  // namespace waybill::admin
