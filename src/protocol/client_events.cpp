#include "protocol/client_events.h"

#include "protocol/connection.h"

namespace waybill::protocol {
namespace {

void add_client(amqp::TableBuilder& headers, const ClientInfo& info) {
  headers.add("auth_mechanism", info.mechanism)
      .add("host", info.peer.local.host)
      .add("port", std::int32_t{info.peer.local.port})
      .add("peer_host", info.peer.remote.host)
      .add("peer_port", std::int32_t{info.peer.remote.port})
      .add("ssl", info.peer.tls)
      .add("protocol", info.version == Version::amqp10 ? "{1,0}" : "{0,9,1}");
}

void emit_by_user(std::string_view key, const Connection& connection, const auto& describe) {
  broker::Events& events = connection.sessions().broker().events();
  const broker::Events::Actor actor(events, connection.info().user);
  events.emit(key, describe, [&](amqp::TableBuilder& headers) {
    headers.add("user", connection.info().user).add("vhost", connection.vhost().name());
  });
}

}  // namespace

void emit_login(const Connection& connection, const Parsed<access::Identity>& outcome) {
  const ClientInfo& info = connection.info();
  connection.sessions().broker().events().emit(
      outcome ? "user.authentication.success" : "user.authentication.failure",
      [&](amqp::TableBuilder& headers) {
        add_client(headers.add("name", info.user).add("connection_name", info.name()), info);
        if (!outcome) headers.add("error", outcome.error());
      });
}

void emit_connection(std::string_view key, const Connection& connection) {
  const ClientInfo& info = connection.info();
  emit_by_user(key, connection, [&](amqp::TableBuilder& headers) {
    add_client(headers.add("name", info.name()), info);
    const auto since = floor<std::chrono::milliseconds>(info.connected_at.time_since_epoch());
    headers.add("client_properties", amqp::Table(info.client_properties))
        .add("connected_at", std::int64_t{since.count()})
        .add("channel_max", std::int32_t{info.channel_max})
        .add("frame_max", std::int64_t{info.frame_max})
        .add("timeout", std::int64_t{info.heartbeat.count()});
  });
}

void emit_channel(std::string_view key, const Connection& connection, std::uint16_t number) {
  emit_by_user(key, connection, [&](amqp::TableBuilder& headers) {
    const std::string name = connection.info().name();
    headers.add("name", fmt::format("{} ({})", name, number))
        .add("connection", name)
        .add("number", std::int32_t{number});
  });
}

}  // namespace waybill::protocol
