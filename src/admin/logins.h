#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "access/users.h"
#include "net/http/message.h"

namespace waybill::admin {

/// Tells who is calling, from a password or from a token that stands for one. Safe on any thread.
class Logins {
 public:
  /// Gives a copy of the user without its permissions; for an unknown name, one with only
  /// `Users::password_of`.
  using Lookup = std::function<access::User(const std::string& name)>;

  Logins(access::PasswordChecker& checker, Lookup lookup)
      : checker_(checker), lookup_(std::move(lookup)) {}

  /// Throws a `Refusal` unless the request proves to be from a user. May be slow.
  [[nodiscard]] access::User identify(const http::Request& request);

  /// A token that lasts until it is ended, unused for hours, or the user's password changes.
  [[nodiscard]] std::string begin_session(const access::User& user);
  void end_session(const http::Request& request);

 private:
  using Clock = std::chrono::steady_clock;

  struct Session {
    std::string user;
    access::PasswordHash password;
    Clock::time_point last_used;
  };

  [[nodiscard]] std::optional<access::User> by_token(const std::string& token);
  [[nodiscard]] std::optional<access::User> by_password(std::string_view encoded);
  [[nodiscard]] bool check_slowly(const access::PasswordHash& hash, std::string_view password);

  access::PasswordChecker& checker_;
  Lookup lookup_;
  std::atomic<int> slow_checks_ = 0;
  std::atomic<Clock::time_point> last_failure_{};
  std::mutex mutex_;
  std::map<std::string, Session> sessions_;
};

}  // namespace waybill::admin
