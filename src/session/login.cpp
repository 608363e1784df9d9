#include "session/login.h"

namespace waybill::session {
namespace {

using LoginRefusal = tl::unexpected<std::string>;

Parsed<access::Identity> admit_user(const access::User& user, bool from_loopback) {
  if (user.loopback_only() && !from_loopback) {
    return LoginRefusal("it may connect only from loopback");
  }
  return access::Identity{user.name};
}

}  // namespace

void Login::start(const Request& request, Done done) {
  if (tokens_ && access::looks_like_token(request.password)) {
    return check_token(request.password, std::move(done));
  }
  const access::PasswordHash hash = users_.password_of(request.user);
  const auto conclude = [&users = users_, name = std::string(request.user), hash,
                         from_loopback = request.from_loopback, done = std::move(done)](bool fits) {
    // The user may have changed during the check.
    const access::User* user = users.find(name);
    if (!fits || user == nullptr || user->password != hash) {
      return done(LoginRefusal("invalid credentials"));
    }
    done(admit_user(*user, from_loopback));
  };
  if (const auto fits = passwords_.check_quickly(hash, request.password)) return conclude(*fits);

  alive_ = std::make_shared<bool>();
  const std::weak_ptr<bool> alive = alive_;
  const auto fits = std::make_shared<bool>(false);
  workers_.submit(
      store::JobKind::password,
      [&passwords = passwords_, hash, password = std::string(request.password), fits, alive] {
        *fits = !alive.expired() && passwords.check(hash, password);
      },
      [conclude, fits, alive](const std::exception_ptr& /*error*/) {
        if (!alive.expired()) conclude(*fits);
      });
}

Parsed<access::Identity> Login::by_certificate(const std::string& name, bool from_loopback) const {
  if (name.empty()) return LoginRefusal("its certificate lacks the name that tls-login-from takes");
  const access::User* user = users_.find(name);
  if (user == nullptr) return LoginRefusal("no user has the name in its certificate");
  return admit_user(*user, from_loopback);
}

void Login::check_token(std::string_view token, Done done) {
  alive_ = std::make_shared<bool>();
  tokens_(std::string(token), [alive = std::weak_ptr(alive_),
                               done = std::move(done)](const Parsed<access::SharedToken>& verdict) {
    if (alive.expired()) return;
    done(verdict.map([](const auto& valid) { return access::Identity{valid->user, valid}; }));
  });
}

access::Identity own_publisher(const std::string& name) {
  access::Token rights{.user = name, .scopes = {{.access = access::Access::write}}};
  return {name, std::make_shared<const access::Token>(std::move(rights))};
}

std::string_view without_token(std::string_view name) {
  return access::looks_like_token(name) ? "(a token)" : name;
}

}  // namespace waybill::session
