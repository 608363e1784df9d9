#include "protocol/amqp091/handshake.h"

#include <algorithm>
#include <optional>

#include "base/version.h"
#include "protocol/amqp091/conversation.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::protocol::amqp091 {
namespace {

/// What early 0-9-1 clients send.
constexpr std::string_view kOldProtocolHeader{"AMQP\x01\x01\x00\x09", 8};

std::optional<Credentials> credentials_in(const amqp::ConnectionStartOk& method) {
  const std::string_view response = method.response;
  if (method.mechanism == "ANONYMOUS") return kAnonymous;
  if (method.mechanism == "AMQPLAIN") {
    const auto user = amqp::Table(response).find("LOGIN");
    const auto password = amqp::Table(response).find("PASSWORD");
    if (!user || !password) return std::nullopt;
    return Credentials{user->raw, password->raw};
  }
  return plain_credentials(response);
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

Handshake::Handshake(Conversation& conversation)
    : conversation_(conversation),
      connection_(conversation.connection()),
      sessions_(connection_.sessions()),
      info_(connection_.info()) {}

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
  const char* mechanisms =
      info_.peer.certified_name ? "EXTERNAL PLAIN AMQPLAIN ANONYMOUS" : "PLAIN AMQPLAIN ANONYMOUS";
  conversation_.send(amqp::ConnectionStart{.server_properties = amqp::Table(properties),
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
  const auto on_verdict = [this](bool accepted) { on_login(accepted); };
  if (!info_.peer.own_publisher.empty()) {
    connection_.entrance().log_in_as_own_publisher(on_verdict);
    return {};
  }
  if (method.mechanism == "EXTERNAL" && info_.peer.certified_name) {
    connection_.entrance().log_in_by_certificate(on_verdict);
    return {};
  }
  if (method.mechanism != "PLAIN" && method.mechanism != "AMQPLAIN" &&
      method.mechanism != "ANONYMOUS") {
    return fail(ReplyCode::command_invalid, "unknown authentication mechanism '{}'",
                method.mechanism);
  }
  const auto credentials = credentials_in(method);
  if (!credentials) return fail(ReplyCode::syntax_error, "malformed {} response", method.mechanism);
  stage_ = Stage::authenticating;
  connection_.entrance().log_in(*credentials, on_verdict);
  return {};
}

void Handshake::on_login(bool accepted) {
  stage_ = Stage::tuning;
  if (!accepted) {
    if (!info_.can("authentication_failure_close")) return connection_.finish();
    return conversation_.close_with(
        {ReplyCode::access_refused,
         fmt::format("Login was refused using authentication mechanism {}. For details see the "
                     "broker logfile.",
                     info_.mechanism)},
        0, broker::Return::lost);
  }
  const session::Limits& limits = sessions_.limits();
  const auto heartbeat = ceil<std::chrono::seconds>(limits.heartbeat).count();
  conversation_.send(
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
  if (const auto entered = connection_.entrance().enter(method.virtual_host); !entered) {
    return fail(ReplyCode::not_allowed, "{}", entered.error().text);
  }
  conversation_.send(amqp::ConnectionOpenOk{});
  const std::chrono::milliseconds period = info_.heartbeat;
  connection_.watchdog().start_heartbeats({period / 2, period * 5 / 2});
  return {};
}

void Handshake::renew(std::string_view secret) {
  connection_.entrance().renew(secret, [this](bool accepted) {
    if (accepted) return conversation_.send(amqp::ConnectionUpdateSecretOk{});
    conversation_.fail_with(
        {ReplyCode::not_allowed, "New secret was refused. For details see the broker logfile."},
        amqp::ConnectionUpdateSecret::kId);
  });
}

}  // namespace waybill::protocol::amqp091
