#include "protocol/amqp10/handshake.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/version.h"
#include "wire/amqp10/conversion.h"

namespace waybill::protocol::amqp10 {
namespace {

using std::chrono::milliseconds;

/// The first is offered only to a client with a certificate.
constexpr std::array<std::string_view, 3> kMechanisms = {"EXTERNAL", "PLAIN", "ANONYMOUS"};
constexpr std::array<std::string_view, 2> kCapabilities = {"LINK_PAIR_V1_0", "ANONYMOUS-RELAY"};
constexpr std::string_view kVhostPrefix = "vhost:";
/// Heartbeats are not sent more often, whatever a client asks for.
constexpr milliseconds kBeatPeriodMin{25};

std::span<const std::string_view> mechanisms_for(const ClientInfo& info) {
  return std::span(kMechanisms).subspan(info.peer.certified_name ? 0 : 1);
}

std::string table_of(const wire::Value& properties) {
  Buffer table;
  for (const auto& [key, value] : properties.as_map().value_or(wire::Map())) {
    if (const auto name = key.as_text()) wire::add_field(table, *name, value);
  }
  return std::string(table.view());
}

}  // namespace

void Handshake::send_sasl(wire::Type type, const auto& write_fields) {
  write_frame(connection_.output().frames(), wire::FrameType::sasl, 0, [&](wire::Writer& writer) {
    writer.fields(number_of(type), [&] { write_fields(writer); });
  });
}

void Handshake::on_header(std::string_view header) {
  sessions_.broker().meter().add(cost::kObject);
  info_.version = Version::amqp10;
  const bool is_first = stage_ == Stage::sasl_header;
  const std::string_view expected = is_first ? wire::kSaslHeader : wire::kAmqpHeader;
  connection_.output().frames().append(expected);
  if (header != expected) {
    connection_.log_fault(is_first ? "AMQP 1.0 needs SASL" : "a bad AMQP 1.0 header follows SASL");
    return connection_.finish();
  }
  stage_ = is_first ? Stage::sasl_init : Stage::open;
  if (!is_first) return;
  send_sasl(wire::Type::sasl_mechanisms,
            [this](wire::Writer& writer) { writer.symbols(mechanisms_for(info_)); });
}

Result<> Handshake::on_frame(wire::FrameType frame_type, const wire::Value& body) {
  sessions_.broker().meter().add(2 * cost::kObject);
  const int nesting_max = sessions_.limits().table_nesting_max;
  const wire::Type type = type_of(body);
  const auto handle = [this](const auto& performative) { return on(performative); };
  if (frame_type == (speaks_amqp() ? wire::FrameType::amqp : wire::FrameType::sasl)) {
    if (stage_ == Stage::sasl_init && type == wire::Type::sasl_init) {
      return decode<wire::SaslInit>(body, nesting_max).and_then(handle);
    }
    if (stage_ == Stage::sasl_response && type == wire::Type::sasl_response) {
      log_in(body.as_list().value_or(wire::Items()).next().raw);
      return {};
    }
    if (stage_ == Stage::open && type == wire::Type::open) {
      return decode<wire::Open>(body, nesting_max).and_then(handle);
    }
  }
  return fail(Scope::connection, condition::kIllegalState, "unexpected {} before open",
              name_of(type));
}

Result<> Handshake::on(const wire::SaslInit& init) {
  if (std::ranges::count(mechanisms_for(info_), init.mechanism) == 0) {
    send_outcome(false);
    return {};
  }
  info_.mechanism = init.mechanism;
  if (info_.mechanism == "PLAIN" && init.response.is_null()) {
    stage_ = Stage::sasl_response;
    send_sasl(wire::Type::sasl_challenge, [](wire::Writer& writer) { writer.binary(""); });
  } else {
    log_in(init.response.raw);
  }
  return {};
}

void Handshake::log_in(std::string_view response) {
  const auto done = [this](bool accepted) { send_outcome(accepted); };
  if (info_.mechanism == "EXTERNAL") return connection_.entrance().log_in_by_certificate(done);
  const auto credentials = info_.mechanism == "PLAIN" ? plain_credentials(response) : kAnonymous;
  credentials ? connection_.entrance().log_in(*credentials, done) : send_outcome(false);
}

void Handshake::send_outcome(bool accepted) {
  send_sasl(wire::Type::sasl_outcome,
            [=](wire::Writer& writer) { writer.ubyte(accepted ? 0 : 1); });
  stage_ = Stage::amqp_header;
  if (!accepted) connection_.finish();
}

Result<> Handshake::on(const wire::Open& open) {
  if (open.frame_max < wire::kFrameMaxMin) {
    return fail(Scope::connection, "amqp:frame-size-too-small", "max-frame-size {} is less than {}",
                open.frame_max, wire::kFrameMaxMin);
  }
  const session::Limits& limits = sessions_.limits();
  info_.container_id = open.container_id;
  info_.client_properties = table_of(open.properties);
  info_.frame_max = std::min(open.frame_max, limits.frame_bytes_max);
  info_.channel_max =
      static_cast<std::uint16_t>(std::min<std::uint32_t>(open.channel_max, limits.channels_max));
  info_.heartbeat = ceil<std::chrono::seconds>(limits.heartbeat);
  const bool names_vhost = open.hostname.starts_with(kVhostPrefix);
  const auto entered =
      connection_.entrance().enter(names_vhost ? open.hostname.substr(kVhostPrefix.size()) : "/");
  if (!entered) {
    const bool is_missing = entered.error().fault == broker::Fault::not_found;
    return fail(Scope::connection, is_missing ? condition::kNotFound : condition::kNotAllowed, "{}",
                entered.error().text);
  }
  send_open();
  const milliseconds idle{open.idle_timeout_ms};
  connection_.watchdog().start_heartbeats(
      {idle.count() > 0 ? std::max(idle / 2, kBeatPeriodMin) : idle, limits.heartbeat});
  return {};
}

void Handshake::write_properties(wire::Writer& writer) const {
  const session::Limits& limits = sessions_.limits();
  writer.symbol("node").string(limits.cluster_name);
  writer.symbol("cluster_name").string(sessions_.cluster_name());
  writer.symbol("platform").string("C++20");
  writer.symbol("product").string(limits.product);
  writer.symbol("version").string(session::kRabbitMqVersion);
  writer.symbol("waybill_version").string(version());
}

void Handshake::send_open() {
  stage_ = Stage::done;
  const session::Limits& limits = sessions_.limits();
  write_frame(connection_.output().frames(), wire::FrameType::amqp, 0, [&](wire::Writer& writer) {
    writer.fields(number_of(wire::Type::open), [&] {
      writer.string(limits.cluster_name)
          .null()
          .uint(limits.frame_bytes_max)
          .ushort(info_.channel_max);
      // As the specification advises, the client is told half of the real limit.
      writer.uint(static_cast<std::uint32_t>(limits.heartbeat.count() / 2));
      writer.null().null().symbols(kCapabilities).null().map([&] { write_properties(writer); });
    });
  });
}

}  // namespace waybill::protocol::amqp10
