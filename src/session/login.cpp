#include "session/login.h"

namespace waybill::session {

void Login::start(const Request& request, Done done) {
  const access::PasswordHash hash = users_.password_of(request.user);
  const auto conclude = [&users = users_, name = std::string(request.user), hash,
                         from_loopback = request.from_loopback, done = std::move(done)](bool fits) {
    // The user may have changed during the check.
    const access::User* user = users.find(name);
    if (!fits || user == nullptr || user->password != hash) {
      return done(tl::unexpected<std::string>("invalid credentials"));
    }
    if (user->loopback_only() && !from_loopback) {
      return done(tl::unexpected<std::string>("it may connect only from loopback"));
    }
    done({});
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

}  // namespace waybill::session
