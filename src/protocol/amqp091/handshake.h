#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/amqp091/client_info.h"
#include "protocol/amqp091/errors.h"
#include "session/login.h"
#include "session/sessions.h"

namespace waybill::protocol::amqp091 {

class Connection;

/// Takes a connection from the protocol header to connection.open-ok, within a time limit, and
/// later renews its token.
class Handshake {
 public:
  /// It fills `info` in.
  Handshake(Connection& connection, ClientInfo& info, session::Login login);

  [[nodiscard]] bool awaits_header() const { return stage_ == Stage::greeting; }
  /// Nothing can be read meanwhile.
  [[nodiscard]] bool is_checking_password() const { return stage_ == Stage::authenticating; }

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
  void on_login(const Parsed<access::Identity>& outcome);
  void on_renewal(const Parsed<access::Identity>& outcome);
  void set_deadline(session::SteadyTime at);
  void on_deadline();

  Connection& connection_;
  session::Sessions& sessions_;
  ClientInfo& info_;
  session::Login login_;
  access::Identity identity_;  ///< From the login until the connection is open.
  Stage stage_ = Stage::greeting;
  session::SteadyTime give_up_at_;
  session::Deadline deadline_{[this] { on_deadline(); }};
};

}  // namespace waybill::protocol::amqp091
