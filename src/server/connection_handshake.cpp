// From the protocol header to connection.open-ok.

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/version.h"
#include "broker/rights.h"
#include "server/connection.h"
#include "server/connections.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::server {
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

std::string server_properties(const Limits& limits) {
  amqp::TableBuilder capabilities;
  for (const char* name :
       {"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
        "connection.blocked", "consumer_priorities", "authentication_failure_close",
        "per_consumer_qos", "direct_reply_to", "waybill_extensions"}) {
    capabilities.add(name, true);
  }
  amqp::TableBuilder properties;
  properties.add("capabilities", capabilities.view())
      .add("cluster_name", limits.cluster_name)
      .add("copyright", "The Waybill authors")
      .add("information", "AMQP 0-9-1 with delays, retry, parking and dedupe")
      .add("platform", "C++20")
      .add("product", limits.product)
      .add("version", broker::kRabbitMqVersion)
      .add("waybill_version", version());
  return properties.release();
}

}  // namespace

void Connection::greet() {
  const auto header = input.view().substr(0, amqp::kProtocolHeader.size());
  if (!amqp::kProtocolHeader.starts_with(header) && !kOldProtocolHeader.starts_with(header)) {
    out().append(amqp::kProtocolHeader);
    return finish();
  }
  if (header.size() < amqp::kProtocolHeader.size()) return;
  input.consume(header.size());
  const std::string properties = server_properties(registry_.limits());
  write_method(out(), 0,
               amqp::ConnectionStart{.server_properties = amqp::Table(properties),
                                     .mechanisms = "PLAIN AMQPLAIN ANONYMOUS"});
  state_ = State::starting;
}

Result<> Connection::on_handshake(amqp::MethodId method, std::string_view payload) {
  const auto handle = [&]<typename Method>(State expected, Method /*type*/) -> Result<> {
    if (state_ != expected) return refuse_method(method);
    return amqp::decode<Method>(payload, registry_.limits().table_nesting_max)
        .and_then([this](const Method& decoded) { return on(decoded); });
  };
  switch (method) {
    case amqp::ConnectionStartOk::id:
      return handle(State::starting, amqp::ConnectionStartOk{});
    case amqp::ConnectionTuneOk::id:
      return handle(State::tuning, amqp::ConnectionTuneOk{});
    case amqp::ConnectionOpen::id:
      return handle(State::opening, amqp::ConnectionOpen{});
    default:
      return refuse_method(method);
  }
}

Result<> Connection::on(const amqp::ConnectionStartOk& method) {
  info_.client_properties = method.client_properties.raw();
  info_.mechanism = method.mechanism;
  if (method.mechanism != "PLAIN" && method.mechanism != "AMQPLAIN" &&
      method.mechanism != "ANONYMOUS") {
    return fail(ReplyCode::command_invalid, "unknown authentication mechanism '{}'",
                method.mechanism);
  }
  const auto credentials = credentials_in(method);
  if (!credentials) return fail(ReplyCode::syntax_error, "malformed {} response", method.mechanism);
  info_.user = credentials->user;
  const access::PasswordHash hash = registry_.broker().users().password_of(info_.user);
  if (const auto fits = registry_.passwords().check_quickly(hash, credentials->password)) {
    on_login(*fits, hash);
    return {};
  }

  state_ = State::authenticating;
  const auto time_left =
      std::exchange(give_up_at_, registry_.now() + kPasswordCheckTimeout) - registry_.now();
  const auto fits = std::make_shared<bool>(false);
  registry_.workers().submit(
      store::JobKind::password,
      [&passwords = registry_.passwords(), hash, password = std::string(credentials->password),
       fits, wanted = std::weak_ptr(alive_)] {
        *fits = !wanted.expired() && passwords.check(hash, password);
      },
      [this, fits, hash, time_left,
       alive = std::weak_ptr(alive_)](const std::exception_ptr& /*error*/) {
        if (alive.expired() || state_ != State::authenticating) return;
        wake_by(give_up_at_ = registry_.now() + time_left);
        on_login(*fits, hash);
        on_input(0);
      });
  return {};
}

void Connection::on_login(bool password_fits, const access::PasswordHash& checked) {
  const access::User* known = user();
  const bool right = password_fits && known != nullptr && known->password == checked;
  if (!right || (known->loopback_only() && !peer_.loopback)) {
    log::warn("login of user '{}' from {} refused: {}", info_.user, to_string(peer_.remote),
              right ? "it may connect only from loopback" : "invalid credentials");
    if (!can("authentication_failure_close")) return finish();
    send_close({ReplyCode::access_refused,
                fmt::format("Login was refused using authentication mechanism {}. For details see "
                            "the broker logfile.",
                            info_.mechanism)},
               0, broker::Return::lost);
    return;
  }
  const Limits& limits = registry_.limits();
  const auto heartbeat = ceil<std::chrono::seconds>(limits.heartbeat).count();
  write_method(out(), 0,
               amqp::ConnectionTune{limits.channels_max, limits.frame_bytes_max,
                                    static_cast<std::uint16_t>(std::min<long>(heartbeat, 65535))});
  state_ = State::tuning;
}

Result<> Connection::on(const amqp::ConnectionTuneOk& method) {
  const Limits& limits = registry_.limits();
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
  state_ = State::opening;
  return {};
}

Result<> Connection::on(const amqp::ConnectionOpen& method) {
  broker::Vhost* vhost = registry_.broker().find_vhost(method.virtual_host);
  if (vhost == nullptr) {
    return fail(ReplyCode::not_allowed, "vhost {} not found", method.virtual_host);
  }
  grant_ = user() != nullptr ? user_->grant_in(vhost->name()) : nullptr;
  if (grant_ == nullptr) {
    return fail(ReplyCode::not_allowed, "access to vhost '{}' refused for user '{}'", vhost->name(),
                info_.user);
  }
  vhost_ = vhost;
  state_ = State::running;
  write_method(out(), 0, amqp::ConnectionOpenOk{});
  last_sent_ = registry_.now();
  wake_by(keep_heartbeat());
  log::debug("connection {} is open: user '{}', vhost '{}'", name(), info_.user, vhost->name());
  return {};
}

bool Connection::can(std::string_view capability) const {
  const auto all = amqp::Table(info_.client_properties).find("capabilities");
  const auto one = all ? amqp::Table(all->raw).find(capability) : std::nullopt;
  return one && one->as_bool() == true;
}

/// Celery's kombu takes any server but RabbitMQ to follow the specification here, and raises the
/// prefetch of running consumers that way.
bool Connection::qos_is_channel_wide() const {
  const auto product = amqp::Table(info_.client_properties).find("product");
  return product && product->raw == "py-amqp" && registry_.limits().product != "RabbitMQ";
}

}  // namespace waybill::server
