#include "admin/logins.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "admin/encoding.h"
#include "admin/origin.h"
#include "admin/refusal.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

constexpr auto kSessionIdleMax = std::chrono::hours(8);
constexpr std::size_t kSessionsMax = 10'000;
constexpr int kSlowChecksMax = 6;

std::optional<std::string> credentials(const http::Request& request, std::string_view scheme) {
  const std::string_view header = request.header("authorization").value_or("");
  if (!boost::istarts_with(header, scheme)) {
    return std::nullopt;
  }
  return std::string(header.substr(scheme.size()));
}

}  // namespace

access::User Logins::identify(const http::Request& request) {
  std::optional<access::User> user;
  if (const auto token = credentials(request, "Bearer ")) {
    user = by_token(*token);
  } else if (const auto encoded = credentials(request, "Basic ")) {
    user = by_password(*encoded);
    if (!user) {
      // Not the name: people type their password there by mistake.
      log::warn("refused an HTTP login from {}", request.peer);
    }
  }
  if (!user) {
    throw Refusal(401, "not_authorized", "Not_Authorized");
  }
  if (user->loopback_only() && !is_local(request)) {
    throw not_authorised("User can only log in via localhost");
  }
  return std::move(*user);
}

std::optional<access::User> Logins::by_password(std::string_view encoded) {
  const std::string pair = from_base64(encoded).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) {
    return std::nullopt;
  }
  access::User user = lookup_(pair.substr(0, colon));
  const std::string password = pair.substr(colon + 1);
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

std::optional<access::User> Logins::by_token(const std::string& token) {
  std::unique_lock lock(mutex_);
  const auto found = sessions_.find(token);
  if (found == sessions_.end() || Clock::now() - found->second.last_used > kSessionIdleMax) {
    return std::nullopt;
  }
  found->second.last_used = Clock::now();
  const Session session = found->second;
  lock.unlock();
  access::User user = lookup_(session.user);
  return user.password == session.password ? std::optional(std::move(user)) : std::nullopt;
}

std::string Logins::begin_session(const access::User& user) {
  std::string token = to_base64(access::random_bytes(33));
  const std::lock_guard lock(mutex_);
  if (sessions_.size() >= kSessionsMax) {
    const auto last_used = [](const auto& entry) { return entry.second.last_used; };
    sessions_.erase(std::ranges::min_element(sessions_, {}, last_used));
  }
  sessions_[token] = {user.name, user.password, Clock::now()};
  return token;
}

void Logins::end_session(const http::Request& request) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(credentials(request, "Bearer ").value_or(""));
}

}  // namespace waybill::admin
