#include "protocol/amqp091/handshake.h"

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/version.h"
#include "protocol/amqp091/client_events.h"
#include "protocol/amqp091/connection.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::protocol::amqp091 {
namespace {

/// What early 0-9-1 clients send.
constexpr std::string_view kOldProtocolHeader{"AMQP\x01\x01\x00\x09", 8};

/// The handshake's time-out is for slow clients. A password check is the broker's own work, and may
/// take this long, on a busy machine or behind other logins.
constexpr auto kPasswordCheckTimeout = std::chrono::minutes(1);

struct Credentials {
  std::string_view user;
  std::string_view password;
};

std::optional<Credentials> credentials_in(const amqp::ConnectionStartOk& method) {
  const std::string_view response = method.response;
  if (method.mechanism == "ANONYMOUS") return Credentials{"guest", "guest"};
  if (method.mechanism == "AMQPLAIN") {
    const auto user = amqp::Table(response).find("LOGIN");
    const auto password = amqp::Table(response).find("PASSWORD");
    if (!user || !password) return std::nullopt;
    return Credentials{user->raw, password->raw};
  }
  const auto first = response.find('\0');
  const auto second = response.find('\0', first + 1);
  if (second == std::string_view::npos) return std::nullopt;
  return Credentials{response.substr(first + 1, second - first - 1), response.substr(second + 1)};
}

std::string server_properties(const session::Sessions& sessions) {
  amqp::TableBuilder capabilities;
  for (const char* name :
       {"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
        "connection.blocked", "consumer_priorities", "authentication_failure_close",
        "per_consumer_qos", "direct_reply_to", "waybill_extensions"}) {
    capabilities.add(name, true);
  }
  capabilities.add(amqp::kFailureNotesCapability, true);
  capabilities.add(amqp::kLinksCapability, true);
  amqp::TableBuilder properties;
  properties.add("capabilities", capabilities.view())
      .add("cluster_name", sessions.cluster_name())
      .add("copyright", "The Waybill authors")
      .add("information", "AMQP 0-9-1 with delays, retry, parking and dedupe")
      .add("platform", "C++20")
      .add("product", sessions.limits().product)
      .add("version", session::kRabbitMqVersion)
      .add("waybill_version", version());
  return properties.release();
}

}  // namespace

Handshake::Handshake(Connection& connection, ClientInfo& info, session::Login login)
    : connection_(connection),
      sessions_(connection.sessions()),
      info_(info),
      login_(std::move(login)) {
  set_deadline(sessions_.now() + sessions_.limits().handshake_timeout);
}

void Handshake::set_deadline(session::SteadyTime at) {
  deadline_.unlink();
  sessions_.call_by(deadline_, give_up_at_ = at);
}

void Handshake::on_deadline() {
  if (connection_.state() != Connection::State::opening) return;
  const std::string problem = is_checking_password()
                                  ? "too many logins wait for their password checks"
                                  : fmt::format("the handshake took longer than the limit of {} ms",
                                                sessions_.limits().handshake_timeout.count());
  connection_.fail_with({ReplyCode::connection_forced, problem}, 0);
  connection_.drop();
}

std::size_t Handshake::on_header(std::string_view input) {
  const auto header = input.substr(0, amqp::kProtocolHeader.size());
  if (!amqp::kProtocolHeader.starts_with(header) && !kOldProtocolHeader.starts_with(header)) {
    connection_.output().frames().append(amqp::kProtocolHeader);
    connection_.finish();
    return input.size();
  }
  if (header.size() < amqp::kProtocolHeader.size()) return 0;
  sessions_.broker().meter().add(cost::kObject);
  const std::string properties = server_properties(sessions_);
  info_.peer.certified_name = connection_.certified_name();
  const char* mechanisms =
      info_.peer.certified_name ? "EXTERNAL PLAIN AMQPLAIN ANONYMOUS" : "PLAIN AMQPLAIN ANONYMOUS";
  connection_.send(amqp::ConnectionStart{.server_properties = amqp::Table(properties),
                                         .mechanisms = mechanisms});
  stage_ = Stage::starting;
  return header.size();
}

Result<> Handshake::on_method(amqp::MethodId method, std::string_view payload) {
  sessions_.broker().meter().add(2 * cost::kObject);
  const auto handle = [&]<typename Method>(Stage expected, Method /*type*/) -> Result<> {
    if (stage_ != expected) return refuse_method(method);
    return amqp::decode<Method>(payload, sessions_.limits().table_nesting_max)
        .and_then([this](const Method& decoded) { return on(decoded); });
  };
  switch (method) {
    case amqp::ConnectionStartOk::kId:
      return handle(Stage::starting, amqp::ConnectionStartOk{});
    case amqp::ConnectionTuneOk::kId:
      return handle(Stage::tuning, amqp::ConnectionTuneOk{});
    case amqp::ConnectionOpen::kId:
      return handle(Stage::opening, amqp::ConnectionOpen{});
    default:
      return refuse_method(method);
  }
}

Result<> Handshake::on(const amqp::ConnectionStartOk& method) {
  info_.client_properties = method.client_properties.raw();
  info_.mechanism = method.mechanism;
  if (!info_.peer.own_publisher.empty()) {
    on_login(session::own_publisher(info_.peer.own_publisher));
    return {};
  }
  if (method.mechanism == "EXTERNAL" && info_.peer.certified_name) {
    info_.user = *info_.peer.certified_name;
    on_login(login_.by_certificate(info_.user, info_.peer.loopback));
    return {};
  }
  if (method.mechanism != "PLAIN" && method.mechanism != "AMQPLAIN" &&
      method.mechanism != "ANONYMOUS") {
    return fail(ReplyCode::command_invalid, "unknown authentication mechanism '{}'",
                method.mechanism);
  }
  const auto credentials = credentials_in(method);
  if (!credentials) return fail(ReplyCode::syntax_error, "malformed {} response", method.mechanism);
  info_.user = session::without_token(credentials->user);
  stage_ = Stage::authenticating;
  const auto time_left = give_up_at_ - sessions_.now();
  set_deadline(sessions_.now() + kPasswordCheckTimeout);
  login_.start({credentials->user, credentials->password, info_.peer.loopback},
               [this, time_left](const Parsed<access::Identity>& outcome) {
                 set_deadline(sessions_.now() + time_left);
                 on_login(outcome);
               });
  return {};
}

void Handshake::on_login(const Parsed<access::Identity>& outcome) {
  stage_ = Stage::tuning;
  connection_.wake();
  if (connection_.state() != Connection::State::opening) return;
  if (outcome) info_.user = outcome->name;
  emit_login(connection_, outcome);
  if (!outcome) {
    log::warn("login of user '{}' from {} refused: {}", info_.user, to_string(info_.peer.remote),
              outcome.error());
    if (!info_.can("authentication_failure_close")) return connection_.finish();
    return connection_.close_with(
        {ReplyCode::access_refused,
         fmt::format("Login was refused using authentication mechanism {}. For details see the "
                     "broker logfile.",
                     info_.mechanism)},
        0, broker::Return::lost);
  }
  identity_ = *outcome;
  const session::Limits& limits = sessions_.limits();
  const auto heartbeat = ceil<std::chrono::seconds>(limits.heartbeat).count();
  connection_.send(
      amqp::ConnectionTune{limits.channels_max, limits.frame_bytes_max,
                           static_cast<std::uint16_t>(std::min<long>(heartbeat, 65535))});
}

Result<> Handshake::on(const amqp::ConnectionTuneOk& method) {
  const session::Limits& limits = sessions_.limits();
  const auto frame_max = method.frame_max == 0 ? limits.frame_bytes_max : method.frame_max;
  const auto channel_max = method.channel_max == 0 ? limits.channels_max : method.channel_max;
  if (frame_max < amqp::kFrameMaxMin || frame_max > limits.frame_bytes_max) {
    return fail(ReplyCode::not_allowed, "negotiated frame_max = {} is not from {} to {}", frame_max,
                amqp::kFrameMaxMin, limits.frame_bytes_max);
  }
  if (channel_max > limits.channels_max) {
    return fail(ReplyCode::not_allowed,
                "negotiated channel_max = {} is higher than the maximum allowed value ({})",
                channel_max, limits.channels_max);
  }
  info_.frame_max = frame_max;
  info_.channel_max = channel_max;
  info_.heartbeat = std::chrono::seconds(method.heartbeat);
  stage_ = Stage::opening;
  return {};
}

Result<> Handshake::on(const amqp::ConnectionOpen& method) {
  broker::Vhost* vhost = sessions_.broker().find_vhost(method.virtual_host);
  if (vhost == nullptr) {
    return fail(ReplyCode::not_allowed, "vhost {} not found", method.virtual_host);
  }
  if (!session::Rights(*vhost, identity_).check_entry()) {
    return fail(ReplyCode::not_allowed, "access to vhost '{}' refused for user '{}'", vhost->name(),
                info_.user);
  }
  auto places = sessions_.quotas().admit_connection(*vhost, info_.user);
  if (!places) return fail(ReplyCode::not_allowed, "{}", places.error().text);
  deadline_.unlink();
  connection_.open(*vhost, std::move(identity_), std::move(*places));
  log::debug("connection {} is open: user '{}', vhost '{}'", info_.name(), info_.user,
             vhost->name());
  return {};
}

void Handshake::renew(std::string_view secret) {
  // A password is checked only at login, so there is nothing to renew.
  if (connection_.session().rights().token() == nullptr) {
    return connection_.send(amqp::ConnectionUpdateSecretOk{});
  }
  stage_ = Stage::authenticating;
  login_.check_token(secret, [this](const auto& outcome) { on_renewal(outcome); });
}

void Handshake::on_renewal(const Parsed<access::Identity>& outcome) {
  stage_ = Stage::opening;
  connection_.wake();
  if (connection_.state() != Connection::State::running) return;
  const Parsed<void> renewed = outcome.and_then([this](const access::Identity& identity) {
    return connection_.session().renew_token(identity.token).map_error([](const auto& error) {
      return error.text;
    });
  });
  if (renewed) return connection_.send(amqp::ConnectionUpdateSecretOk{});
  log::warn("the new token of user '{}' is refused: {}", info_.user, renewed.error());
  connection_.fail_with(
      {ReplyCode::not_allowed, "New secret was refused. For details see the broker logfile."},
      amqp::ConnectionUpdateSecret::kId);
}

}  // namespace waybill::protocol::amqp091
