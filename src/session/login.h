#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "access/users.h"
#include "base/parsed.h"
#include "store/workers.h"

namespace waybill::session {

/// Checks one client's password, on a worker if that is slow. Destroying it calls the check off.
class Login {
 public:
  struct Request {
    std::string_view user;
    std::string_view password;
    bool from_loopback = false;
  };
  /// Gets the reason for a refusal, which is for the log and not for the client.
  using Done = std::function<void(const Parsed<void>&)>;

  Login(const access::Users& users, access::PasswordChecker& passwords, store::Workers& workers)
      : users_(users), passwords_(passwords), workers_(workers) {}

  /// Calls `done` before it returns, or else between two later turns.
  void start(const Request& request, Done done);

 private:
  const access::Users& users_;
  access::PasswordChecker& passwords_;
  store::Workers& workers_;
  std::shared_ptr<bool> alive_;
};

}  // namespace waybill::session
