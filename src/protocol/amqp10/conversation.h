#pragma once

#include <string_view>

#include "protocol/amqp10/handshake.h"

namespace waybill::protocol::amqp10 {

/// Splits a connection's input into frames for its sessions, and handles the connection's own.
class Conversation final : public protocol::Conversation {
 public:
  explicit Conversation(Connection& connection) : connection_(connection), handshake_(connection) {}

  [[nodiscard]] Connection& connection() const { return connection_; }

  [[nodiscard]] bool handle_frames(std::string_view& input) override;
  [[nodiscard]] std::size_t frame_size(std::string_view input) const override {
    return handshake_.awaits_header() ? 0 : wire::frame_size(input);
  }
  void send_heartbeat() override { wire::write_heartbeat(connection_.output().frames()); }
  /// The session that is held up has shut its window, which is all that this protocol can say.
  void on_blocked(bool /*blocked*/) override {}
  void close_for(Closure closure, std::string_view reason, broker::Return how) override;
  void confirm_close() override { send_close({}); }

  /// Closes it for a fault of the client's, which is logged.
  void fail_with(const Error& error);
  /// Closes the connection if the token is refused. No frame is handled meanwhile.
  void renew_token(std::string_view token);

 private:
  [[gnu::noinline]] void on_bad_size(std::size_t size, std::size_t size_max);
  [[gnu::noinline]] void on_own_frame(wire::Frame frame);
  [[nodiscard]] Result<> on_own_body(wire::Frame frame, const wire::Value& body);
  void close_with(const Error& error, broker::Return how);
  void send_close(const wire::Condition& error);
  void watch_token();

  Connection& connection_;
  Handshake handshake_;
  session::Deadline token_expiry_{[this] {
    close_with({Scope::connection, condition::kUnauthorized, "credential expired"},
               broker::Return::closed);
  }};
};

}  // namespace waybill::protocol::amqp10
