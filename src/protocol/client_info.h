#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "net/peer.h"
#include "store/types.h"
#include "wire/amqp091/table.h"

namespace waybill::protocol {

enum class Version : std::uint8_t { amqp091, amqp10 };

/// Who a client is, and what its handshake has settled.
struct ClientInfo {
  net::Peer peer;
  WallTime connected_at;
  Version version = Version::amqp091;
  std::string container_id;  ///< Only in AMQP 1.0.
  std::string user;
  bool has_token = false;  ///< Or else `user` is a stored one.
  std::string mechanism;
  std::string client_properties;  ///< A field table.
  std::uint32_t frame_max = 8U << 10U;
  std::uint16_t channel_max = 0;
  std::chrono::seconds heartbeat{};

  /// "127.0.0.1:50000 -> 127.0.0.1:5672"
  [[nodiscard]] std::string name() const {
    return to_string(peer.remote) + " -> " + to_string(peer.local);
  }
  [[nodiscard]] bool can(std::string_view capability) const {
    const auto all = amqp::Table(client_properties).find("capabilities");
    const auto one = all ? amqp::Table(all->raw).find(capability) : std::nullopt;
    return one && one->as_bool() == true;
  }
};

}  // namespace waybill::protocol
