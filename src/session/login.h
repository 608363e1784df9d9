#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "access/token.h"
#include "base/parsed.h"
#include "store/workers.h"

namespace waybill::session {

/// Has an OAuth 2 token checked elsewhere, and gives the verdict on the core thread, later.
using TokenChecker = std::function<void(
    std::string token, std::function<void(const Parsed<access::SharedToken>&)> on_verdict)>;

/// Checks one client's password, token or certificate, on another thread if that is slow.
/// Destroying it calls the check off.
class Login {
 public:
  struct Request {
    std::string_view user;
    std::string_view password;  ///< Or a token, which names its own user.
    bool from_loopback = false;
  };
  /// The reason for a refusal is for the log and not for the client. It is called before the
  /// function that takes it returns, or else in or between later turns.
  using Done = std::function<void(const Parsed<access::Identity>&)>;

  /// `tokens` is empty if there is no issuer. The arguments must outlive it.
  Login(const access::Users& users, access::PasswordChecker& passwords, store::Workers& workers,
        const TokenChecker& tokens)
      : users_(users), passwords_(passwords), workers_(workers), tokens_(tokens) {}

  void start(const Request& request, Done done);
  /// For the name in a certificate that TLS has verified.
  [[nodiscard]] Parsed<access::Identity> by_certificate(const std::string& name,
                                                        bool from_loopback) const;
  /// Requires an issuer.
  void check_token(std::string_view token, Done done);

 private:
  const access::Users& users_;
  access::PasswordChecker& passwords_;
  store::Workers& workers_;
  const TokenChecker& tokens_;
  std::shared_ptr<bool> alive_;
};

/// For a part of this process: it may publish anywhere, and do nothing else.
[[nodiscard]] access::Identity own_publisher(const std::string& name);

/// A name that a client has claimed, fit for the log: some put their token in its place.
[[nodiscard]] std::string_view without_token(std::string_view name);

}  // namespace waybill::session
