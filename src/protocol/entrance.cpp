#include "protocol/entrance.h"

#include "base/log.h"
#include "protocol/client_events.h"
#include "protocol/connection.h"

namespace waybill::protocol {
namespace {

/// The handshake's time-out is for slow clients. A password check is the broker's own work, and may
/// take this long, on a busy machine or behind other logins.
constexpr auto kPasswordCheckTimeout = std::chrono::minutes(1);

}  // namespace

std::optional<Credentials> plain_credentials(std::string_view response) {
  const auto first = response.find('\0');
  const auto second = response.find('\0', first + 1);
  if (second == std::string_view::npos) return std::nullopt;
  return Credentials{response.substr(first + 1, second - first - 1), response.substr(second + 1)};
}

Entrance::Entrance(Connection& connection, ClientInfo& info, session::Login login)
    : connection_(connection),
      sessions_(connection.sessions()),
      info_(info),
      login_(std::move(login)) {
  set_deadline(sessions_.now() + sessions_.limits().handshake_timeout);
}

void Entrance::set_deadline(session::SteadyTime at) {
  deadline_.unlink();
  sessions_.call_by(deadline_, give_up_at_ = at);
}

void Entrance::on_deadline() {
  if (connection_.state() != Connection::State::opening) return;
  connection_.fail_for(Closure::forced,
                       is_checking_
                           ? "too many logins wait for their password checks"
                           : fmt::format("the handshake took longer than the limit of {} ms",
                                         sessions_.limits().handshake_timeout.count()));
  connection_.drop();
}

void Entrance::log_in(const Credentials& credentials, Done done) {
  info_.user = session::without_token(credentials.user);
  is_checking_ = true;
  const auto time_left = give_up_at_ - sessions_.now();
  set_deadline(sessions_.now() + kPasswordCheckTimeout);
  login_.start({credentials.user, credentials.password, info_.peer.loopback},
               [this, time_left, done = std::move(done)](const Parsed<access::Identity>& outcome) {
                 set_deadline(sessions_.now() + time_left);
                 on_login(outcome, done);
               });
}

void Entrance::log_in_by_certificate(const Done& done) {
  info_.user = *info_.peer.certified_name;
  on_login(login_.by_certificate(info_.user, info_.peer.loopback), done);
}

void Entrance::log_in_as_own_publisher(const Done& done) {
  on_login(session::own_publisher(info_.peer.own_publisher), done);
}

void Entrance::on_login(const Parsed<access::Identity>& outcome, const Done& done) {
  is_checking_ = false;
  connection_.wake();
  if (connection_.state() != Connection::State::opening) return;
  if (outcome) {
    identity_ = *outcome;
    info_.user = outcome->name;
    info_.has_token = outcome->token != nullptr;
  } else {
    log::warn("login of user '{}' from {} refused: {}", info_.user, to_string(info_.peer.remote),
              outcome.error());
  }
  emit_login(connection_, outcome);
  done(outcome.has_value());
}

broker::Result<> Entrance::enter(std::string_view name) {
  using broker::Fault;
  broker::Vhost* vhost = sessions_.broker().find_vhost(name);
  if (vhost == nullptr) return fail(Fault::not_found, "vhost {} not found", name);
  if (!session::Rights(*vhost, identity_).check_entry()) {
    return fail(Fault::forbidden, "access to vhost '{}' refused for user '{}'", name, info_.user);
  }
  auto places = info_.peer.own_publisher.empty()
                    ? sessions_.quotas().admit_connection(*vhost, info_.user)
                    : session::Quotas::ConnectionPlaces();
  if (!places) return fail(Fault::exhausted, "{}", places.error().text);
  deadline_.unlink();
  connection_.open(*vhost, std::move(identity_), std::move(*places));
  log::debug("connection {} is open: user '{}', vhost '{}'", info_.name(), info_.user, name);
  return {};
}

void Entrance::renew(std::string_view secret, Done done) {
  // A password is checked only at login, so there is nothing to renew.
  if (connection_.session().rights().token() == nullptr) return done(true);
  is_checking_ = true;
  login_.check_token(
      secret, [this, done = std::move(done)](const auto& outcome) { on_renewal(outcome, done); });
}

void Entrance::on_renewal(const Parsed<access::Identity>& outcome, const Done& done) {
  is_checking_ = false;
  connection_.wake();
  if (connection_.state() != Connection::State::running) return;
  const Parsed<void> renewed = outcome.and_then([this](const access::Identity& identity) {
    return connection_.session().renew_token(identity.token).map_error([](const auto& error) {
      return error.text;
    });
  });
  if (!renewed) log::warn("the new token of user '{}' is refused: {}", info_.user, renewed.error());
  done(renewed.has_value());
}

}  // namespace waybill::protocol
