#pragma once

#include <string_view>

#include "protocol/amqp091/handshake.h"
#include "protocol/connection.h"

namespace waybill::protocol::amqp091 {

/// Splits a connection's input into frames for its channels, and handles those of channel 0.
class Conversation final : public protocol::Conversation {
 public:
  explicit Conversation(Connection& connection)
      : connection_(connection), info_(connection.info()), handshake_(*this) {}

  [[nodiscard]] Connection& connection() const { return connection_; }

  [[nodiscard]] bool handle_frames(std::string_view& input) override;
  [[nodiscard]] std::size_t frame_size(std::string_view input) const override;
  void send_heartbeat() override { amqp::write_heartbeat(connection_.output().frames()); }
  void on_blocked(bool blocked) override;
  void close_for(Closure closure, std::string_view reason, broker::Return how) override;
  void confirm_close() override { send(amqp::ConnectionCloseOk{}); }

  template <typename Method>
  void send(const Method& method) {
    write_method(connection_.output().frames(), 0, method);
  }
  /// Sends connection.close, and gives its deliveries back as `how` says.
  void close_with(const amqp::Error& error, amqp::MethodId method, broker::Return how);
  /// The same for a fault of the client's, which is logged.
  void fail_with(const amqp::Error& error, amqp::MethodId method);

 private:
  [[gnu::noinline]] void on_other_frame(const amqp::Split& split);
  [[nodiscard]] Result<> on_own_method(amqp::MethodId method, std::string_view payload);

  Connection& connection_;
  const ClientInfo& info_;
  Handshake handshake_;
};

}  // namespace waybill::protocol::amqp091
