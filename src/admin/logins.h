#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "net/http/message.h"
#include "oauth/sign_on.h"

namespace waybill::admin {

/// A stored user without its permissions, or the bearer of an OAuth 2 token.
struct Caller : access::User {
  oauth::Granted granted;  ///< Has no token for a stored user.

  [[nodiscard]] access::Identity identity() const { return {name, granted.token}; }
};

/// Tells who is calling, from a password, an OAuth 2 token or a session that stands for one of
/// those. Safe on any thread.
class Logins {
 public:
  /// Gives a copy of the user without its permissions; for an unknown name, one with only
  /// `Users::password_of`.
  using Lookup = std::function<access::User(const std::string& name)>;

  /// `issuer` may be null.
  Logins(access::PasswordChecker& checker, oauth::Issuer* issuer, Lookup lookup)
      : checker_(checker), issuer_(issuer), lookup_(std::move(lookup)) {}

  /// Whether `identify` may have to wait for the issuer. This does not.
  [[nodiscard]] static bool may_await(const oauth::Issuer& issuer, const http::Request& request);

  /// Throws a `Refusal` unless the request proves to be from a user. May be slow.
  [[nodiscard]] Caller identify(const http::Request& request);

  /// A token that lasts until it is ended, unused for hours, or the user's password changes.
  /// A bearer's also ends with its OAuth 2 token, unless the issuer renews that.
  [[nodiscard]] std::string begin_session(const Caller& user);
  void end_session(const http::Request& request);

 private:
  using Clock = std::chrono::steady_clock;

  /// A refresh token may work only once, so requests take turns.
  struct Renewable {
    std::mutex mutex;
    oauth::Granted granted;
  };

  struct Session {
    std::string user;
    access::PasswordHash password;
    Clock::time_point last_used;
    std::shared_ptr<Renewable> bearer;  ///< Null for a stored user.
  };

  [[nodiscard]] std::optional<Caller> by_session(const std::string& token);
  [[nodiscard]] std::optional<Caller> by_renewable(Renewable& renewable);
  [[nodiscard]] std::optional<Caller> by_password(const std::string& name,
                                                  std::string_view password);
  [[nodiscard]] bool check_slowly(const access::PasswordHash& hash, std::string_view password);

  access::PasswordChecker& checker_;
  oauth::Issuer* issuer_;
  Lookup lookup_;
  std::atomic<int> slow_checks_ = 0;
  std::atomic<Clock::time_point> last_failure_{};
  std::mutex mutex_;
  std::map<std::string, Session> sessions_;
};

}  // namespace waybill::admin
