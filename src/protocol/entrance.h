#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "protocol/client_info.h"
#include "session/login.h"
#include "session/sessions.h"

namespace waybill::protocol {

class Connection;

struct Credentials {
  std::string_view user;
  std::string_view password;
};

/// Those of the SASL mechanism ANONYMOUS.
inline constexpr Credentials kAnonymous{"guest", "guest"};
/// Those in a response of the SASL mechanism PLAIN.
[[nodiscard]] std::optional<Credentials> plain_credentials(std::string_view response);

/// Lets a client log in and enter a vhost within a time limit, and later renews its token.
class Entrance {
 public:
  /// The reason for a refusal has been logged, and is not for the client.
  using Done = std::function<void(bool accepted)>;

  /// It fills `info` in.
  Entrance(Connection& connection, ClientInfo& info, session::Login login);

  /// Nothing can be read meanwhile.
  [[nodiscard]] bool is_checking() const { return is_checking_; }

  /// `done` is not called once the connection is closing.
  void log_in(const Credentials& credentials, Done done);
  void log_in_by_certificate(const Done& done);
  void log_in_as_own_publisher(const Done& done);
  /// Opens the connection. Requires a login.
  [[nodiscard]] broker::Result<> enter(std::string_view vhost);
  void renew(std::string_view secret, Done done);

 private:
  void on_login(const Parsed<access::Identity>& outcome, const Done& done);
  void on_renewal(const Parsed<access::Identity>& outcome, const Done& done);
  void set_deadline(session::SteadyTime at);
  void on_deadline();

  Connection& connection_;
  session::Sessions& sessions_;
  ClientInfo& info_;
  session::Login login_;
  access::Identity identity_;  ///< From the login until the connection is open.
  bool is_checking_ = false;
  session::SteadyTime give_up_at_;
  session::Deadline deadline_{[this] { on_deadline(); }};
};

}  // namespace waybill::protocol
