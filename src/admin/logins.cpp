#include "admin/logins.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "admin/encoding.h"
#include "admin/origin.h"
#include "admin/refusal.h"
#include "admin/sign_on.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

constexpr auto kSessionIdleMax = std::chrono::hours(8);
constexpr std::size_t kSessionsMax = 10'000;
constexpr int kSlowChecksMax = 6;
/// Starts the token of a session that the issuer may be asked to renew.
constexpr std::string_view kRenewablePrefix = "sso.";

std::optional<std::string> credentials(const http::Request& request, std::string_view scheme) {
  const std::string_view header = request.header("authorization").value_or("");
  if (!boost::istarts_with(header, scheme)) {
    return std::nullopt;
  }
  return std::string(header.substr(scheme.size()));
}

struct NameAndPassword {
  std::string name;
  std::string password;
};

std::optional<NameAndPassword> basic_credentials(const http::Request& request) {
  const std::string pair = from_base64(credentials(request, "Basic ").value_or("")).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return NameAndPassword{pair.substr(0, colon), pair.substr(colon + 1)};
}

/// It may come as a bearer token, or as a password.
std::optional<std::string> oauth_token(const http::Request& request) {
  const auto basic = basic_credentials(request);
  auto secret = basic ? basic->password : credentials(request, "Bearer ");
  return secret && access::looks_like_token(*secret) ? std::move(secret) : std::nullopt;
}

Caller bearer_of(const oauth::Granted& granted) {
  return {{.name = granted.token->user, .tags = granted.token->tags}, granted};
}

}  // namespace

bool Logins::may_await(const oauth::Issuer& issuer, const http::Request& request) {
  if (const auto token = oauth_token(request); token && issuer.needs_keys_for(*token)) return true;
  return ends_sign_on(request) ||
         credentials(request, "Bearer ").value_or("").starts_with(kRenewablePrefix);
}

Caller Logins::identify(const http::Request& request) {
  if (ends_sign_on(request)) return bearer_of(end_sign_on(issuer_, request));
  std::optional<Caller> user;
  if (const auto token = issuer_ != nullptr ? oauth_token(request) : std::nullopt) {
    const oauth::Issuer::Verdict verdict = issuer_->check(*token);
    if (verdict) return bearer_of({*verdict});
    log::warn("refused an HTTP login from {}: {}", request.peer, verdict.error());
  } else if (const auto session = credentials(request, "Bearer ")) {
    user = by_session(*session);
  } else if (credentials(request, "Basic ")) {
    if (const auto basic = basic_credentials(request)) {
      user = by_password(basic->name, basic->password);
    }
    if (!user) {
      // Not the name: people type their password there by mistake.
      log::warn("refused an HTTP login from {}", request.peer);
    }
  }
  if (!user) {
    throw Refusal(401, "not_authorized", "Not_Authorized");
  }
  if (!user->granted.token && user->loopback_only() && !is_local(request)) {
    throw not_authorised("User can only log in via localhost");
  }
  return std::move(*user);
}

std::optional<Caller> Logins::by_password(const std::string& name, std::string_view password) {
  Caller user{lookup_(name)};
  const auto known = checker_.check_quickly(user.password, password);
  if (known ? *known : check_slowly(user.password, password)) {
    return user;
  }
  return std::nullopt;
}

bool Logins::check_slowly(const access::PasswordHash& hash, std::string_view password) {
  // A flood of wrong passwords must leave handler threads for those who are already known.
  const bool flooded = Clock::now() - last_failure_.load() < std::chrono::seconds(1);
  if (++slow_checks_ > kSlowChecksMax && flooded) {
    --slow_checks_;
    throw Refusal(429, "too_many_requests", "too many logins are failing; try again shortly");
  }
  const bool right = checker_.check(hash, password);
  --slow_checks_;
  if (!right) {
    last_failure_ = Clock::now();
  }
  return right;
}

std::optional<Caller> Logins::by_session(const std::string& token) {
  std::unique_lock lock(mutex_);
  const auto found = sessions_.find(token);
  if (found == sessions_.end() || Clock::now() - found->second.last_used > kSessionIdleMax) {
    return std::nullopt;
  }
  found->second.last_used = Clock::now();
  const Session session = found->second;
  lock.unlock();
  if (session.bearer) return by_renewable(*session.bearer);
  Caller user{lookup_(session.user)};
  return user.password == session.password ? std::optional(std::move(user)) : std::nullopt;
}

std::optional<Caller> Logins::by_renewable(Renewable& renewable) {
  const std::lock_guard lock(renewable.mutex);
  oauth::Granted& granted = renewable.granted;
  if (Clock::now() >= granted.token->expires_at) {
    if (granted.refresh_token.empty()) return std::nullopt;
    auto renewed = oauth::refresh(*issuer_, std::exchange(granted.refresh_token, {}));
    if (!renewed) {
      log::info("the session of user '{}' is not renewed: {}", granted.token->user,
                renewed.error());
      return std::nullopt;
    }
    granted = std::move(*renewed);
  }
  // The refresh token stays with this session.
  return bearer_of({granted.token});
}

std::string Logins::begin_session(const Caller& user) {
  std::string token = to_base64(access::random_bytes(33));
  if (!user.granted.refresh_token.empty()) token.insert(0, kRenewablePrefix);
  const auto bearer = user.granted.token ? std::make_shared<Renewable>() : nullptr;
  if (bearer) bearer->granted = user.granted;
  const std::lock_guard lock(mutex_);
  if (sessions_.size() >= kSessionsMax) {
    const auto last_used = [](const auto& entry) { return entry.second.last_used; };
    sessions_.erase(std::ranges::min_element(sessions_, {}, last_used));
  }
  sessions_[token] = {user.name, user.password, Clock::now(), bearer};
  return token;
}

void Logins::end_session(const http::Request& request) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(credentials(request, "Bearer ").value_or(""));
}

}  // namespace waybill::admin
