#pragma once

#include "links/ends/end.h"
#include "wire/amqp091/methods.h"

namespace waybill::links {

/// The calling side of AMQP's handshake. It writes its answers to `out`.
class ClientHandshake {
 public:
  ClientHandshake(const Address& address, std::string_view connection_name, Buffer& out);

  [[nodiscard]] amqp::Result<> on(const amqp::ConnectionStart& start);
  [[nodiscard]] amqp::Result<> on(const amqp::ConnectionTune& tune);

  [[nodiscard]] const End::Peer& peer() const { return peer_; }
  [[nodiscard]] std::uint32_t frame_max() const { return frame_max_; }

 private:
  const Address& address_;
  std::string connection_name_;
  Buffer& out_;
  End::Peer peer_;
  std::uint32_t frame_max_ = 128U << 10U;
};

}  // namespace waybill::links
