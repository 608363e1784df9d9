#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/amqp091/errors.h"
#include "protocol/connection.h"

namespace waybill::protocol::amqp091 {

class Conversation;

/// Takes a connection from the protocol header to connection.open-ok, and later renews its token.
class Handshake {
 public:
  explicit Handshake(Conversation& conversation);

  [[nodiscard]] bool awaits_header() const { return stage_ == Stage::greeting; }

  /// Returns how many bytes it has taken.
  [[nodiscard]] std::size_t on_header(std::string_view input);
  [[nodiscard]] Result<> on_method(amqp::MethodId method, std::string_view payload);
  /// Answers connection.update-secret.
  void renew(std::string_view secret);

 private:
  enum class Stage : std::uint8_t { greeting, starting, authenticating, tuning, opening };

  [[nodiscard]] Result<> on(const amqp::ConnectionStartOk& method);
  [[nodiscard]] Result<> on(const amqp::ConnectionTuneOk& method);
  [[nodiscard]] Result<> on(const amqp::ConnectionOpen& method);
  void on_login(bool accepted);

  Conversation& conversation_;
  Connection& connection_;
  session::Sessions& sessions_;
  ClientInfo& info_;
  Stage stage_ = Stage::greeting;
};

}  // namespace waybill::protocol::amqp091
