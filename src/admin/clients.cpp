// Connections, channels and consumers.

#include "admin/clients.h"

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "admin/listing.h"

namespace waybill::admin {
namespace {

std::string client_name(const ConnectionInfo& connection) {
  return fmt::format("{} -> {}", to_string(connection.peer), to_string(connection.local));
}

std::string client_name(const ConnectionInfo& connection, const ChannelInfo& channel) {
  return fmt::format("{} ({})", client_name(connection), channel.number);
}

json::object describe_connection(const Call& call, const ConnectionInfo& connection) {
  const json::object properties = to_json(amqp::Table(connection.client_properties));
  const json::value* given_name = properties.if_contains("connection_name");
  return {{"name", client_name(connection)},
          {"user_provided_name", given_name != nullptr ? *given_name : json::value()},
          {"node", call.host.node_name()},
          {"user", connection.user},
          {"vhost", connection.vhost},
          {"state", connection.blocked ? "blocked" : "running"},
          {"type", "network"},
          {"protocol", "AMQP 0-9-1"},
          {"ssl", connection.tls},
          {"host", connection.local.host},
          {"port", connection.local.port},
          {"peer_host", connection.peer.host},
          {"peer_port", connection.peer.port},
          {"connected_at", epoch_ms(connection.connected_at)},
          {"timeout", connection.heartbeat_seconds},
          {"frame_max", connection.frame_max},
          {"channel_max", connection.channel_max},
          {"channels", connection.channels.size()},
          {"client_properties", properties}};
}

void add_channels(json::array& rows, const Call& call, const ConnectionInfo& connection) {
  const json::object details{{"name", client_name(connection)},
                             {"peer_host", connection.peer.host},
                             {"peer_port", connection.peer.port}};
  for (const ChannelInfo& channel : connection.channels) {
    rows.push_back(json::object{{"name", client_name(connection, channel)},
                                {"number", channel.number},
                                {"node", call.host.node_name()},
                                {"user", connection.user},
                                {"vhost", connection.vhost},
                                {"state", "running"},
                                {"confirm", channel.confirms},
                                {"transactional", channel.transactional},
                                {"prefetch_count", channel.prefetch},
                                {"consumer_count", channel.consumers.size()},
                                {"messages_unacknowledged", channel.unacked},
                                {"messages_unconfirmed", channel.unconfirmed},
                                {"connection_details", details}});
  }
}

json::object describe_consumer(const Call& call, const ConnectionInfo& connection,
                               const ChannelInfo& channel, const ConsumerInfo& consumer) {
  json::object arguments;
  if (consumer.priority != 0) {
    arguments["x-priority"] = consumer.priority;
  }
  return {{"consumer_tag", as_text(consumer.tag)},
          {"queue", json::object{{"name", as_text(consumer.queue)}, {"vhost", connection.vhost}}},
          {"ack_required", !consumer.no_ack},
          {"exclusive", consumer.exclusive},
          {"active", consumer.active},
          {"activity_status", consumer.active ? "up" : "waiting"},
          {"prefetch_count", consumer.prefetch},
          {"consumer_timeout", consumer.timeout / std::chrono::milliseconds(1)},
          {"arguments", std::move(arguments)},
          {"channel_details", json::object{{"name", client_name(connection, channel)},
                                           {"number", channel.number},
                                           {"connection_name", client_name(connection)},
                                           {"node", call.host.node_name()},
                                           {"peer_host", connection.peer.host},
                                           {"peer_port", connection.peer.port},
                                           {"user", connection.user}}}};
}

/// Of one queue, or of all.
void add_consumers(json::array& rows, const Call& call, const ConnectionInfo& connection,
                   std::optional<std::string_view> queue) {
  for (const ChannelInfo& channel : connection.channels) {
    for (const ConsumerInfo& consumer : channel.consumers) {
      if (queue.value_or(consumer.queue) == consumer.queue) {
        rows.push_back(describe_consumer(call, connection, channel, consumer));
      }
    }
  }
}

/// Those that fit the path's vhost, user, connection and channel, in the order they came.
std::vector<ConnectionInfo> connections_in_path(const Call& call) {
  std::vector<ConnectionInfo> connections;
  call.core.look([&] {
    std::ignore = call.vhosts();
    connections = call.host.connections();
  });
  const std::string* vhost = call.variable("vhost");
  const std::string* user = call.variable("user");
  const std::string* name = call.variable("connection");
  const std::string* channel = call.variable("channel");
  std::erase_if(connections, [&](const ConnectionInfo& one) {
    return (vhost && one.vhost != *vhost) || (user && one.user != *user) ||
           (name && client_name(one) != *name) ||
           (channel && !channel->starts_with(client_name(one) + " ("));
  });
  if ((name || channel) && connections.empty()) {
    throw not_found();
  }
  std::ranges::sort(connections, {}, &ConnectionInfo::id);
  return connections;
}

/// Without the role, a user reaches only its own. Naming another's is refused.
std::vector<ConnectionInfo> reachable_connections(const Call& call, Role role) {
  std::vector<ConnectionInfo> connections = connections_in_path(call);
  if (call.has(role)) {
    return connections;
  }
  const auto others = std::erase_if(
      connections, [&](const ConnectionInfo& one) { return one.user != call.user.name; });
  const std::string* user = call.variable("user");
  if (user ? *user != call.user.name
           : others > 0 && (call.variable("connection") || call.variable("channel"))) {
    throw not_authorised("User not authorised to access object");
  }
  return connections;
}

http::Response list_connections(const Call& call) {
  const std::vector<ConnectionInfo> connections = reachable_connections(call, Role::monitoring);
  std::vector<std::string> names;
  for (const ConnectionInfo& connection : connections) {
    names.push_back(client_name(connection));
  }
  const Listing listing{
      .size = names.size(),
      .name = [&](std::size_t row) { return std::string_view(names[row]); },
      .render = [&](std::size_t row) { return describe_connection(call, connections[row]); }};
  return list_response(call, listing);
}

http::Response show_connection(const Call& call) {
  return json_response(describe_connection(call, reachable_connections(call, Role::monitoring)[0]));
}

http::Response close_connections(const Call& call) {
  const std::string_view reason =
      call.request.header("x-reason").value_or("Closed via management plugin");
  const std::vector<ConnectionInfo> connections = reachable_connections(call, Role::administrator);
  call.core.look([&] {
    for (const ConnectionInfo& connection : connections) {
      call.host.close_connection(connection.id, reason);
    }
  });
  return no_content();
}

http::Response list_channels(const Call& call) {
  json::array rows;
  for (const ConnectionInfo& connection : reachable_connections(call, Role::monitoring)) {
    add_channels(rows, call, connection);
  }
  return list_response(call, rows);
}

http::Response show_channel(const Call& call) {
  ConnectionInfo connection = reachable_connections(call, Role::monitoring)[0];
  std::erase_if(connection.channels, [&](const ChannelInfo& channel) {
    return client_name(connection, channel) != call["channel"];
  });
  json::array rows;
  add_channels(rows, call, connection);
  json::object& channel = or_not_found(rows.if_contains(0)).as_object();
  add_consumers(channel["consumer_details"].emplace_array(), call, connection, std::nullopt);
  return json_response(channel);
}

http::Response list_consumers(const Call& call) {
  json::array rows;
  for (const ConnectionInfo& connection : connections_in_path(call)) {
    if (call.sees(connection.vhost)) {
      add_consumers(rows, call, connection, std::nullopt);
    }
  }
  return list_response(call, rows);
}

}  // namespace

json::array consumers_of(const Call& call, std::string_view queue) {
  json::array rows;
  for (const ConnectionInfo& connection : connections_in_path(call)) {
    add_consumers(rows, call, connection, queue);
  }
  return rows;
}

void close_connections_of(const Call& call, std::string_view user, std::string_view reason) {
  for (const ConnectionInfo& connection : call.host.connections()) {
    if (connection.user == user) {
      call.host.close_connection(connection.id, reason);
    }
  }
}

Routes client_routes() {
  using enum Role;
  return {
      {"GET", "connections", management, list_connections},
      {"GET", "vhosts/{vhost}/connections", management, list_connections},
      {"GET", "connections/username/{user}", management, list_connections},
      {"DELETE", "connections/username/{user}", management, close_connections},
      {"GET", "connections/{connection}", management, show_connection},
      {"DELETE", "connections/{connection}", management, close_connections},
      {"GET", "channels", management, list_channels},
      {"GET", "vhosts/{vhost}/channels", management, list_channels},
      {"GET", "connections/{connection}/channels", management, list_channels},
      {"GET", "channels/{channel}", management, show_channel},
      {"GET", "consumers", management, list_consumers},
      {"GET", "consumers/{vhost}", management, list_consumers},
  };
}

}  // namespace waybill::admin
