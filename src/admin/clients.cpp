// Connections, channels and consumers.

#include "admin/clients.h"

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "server/channel.h"

namespace waybill::admin {
namespace {

// Plain copies, which are turned into JSON off the broker's thread.

struct ConsumerInfo {
  std::string queue;
  std::string tag;
  std::string arguments;
  bool no_ack = false;
  bool exclusive = false;
  bool active = true;
  std::uint32_t prefetch = 0;
  Duration timeout{};
};

struct ChannelInfo {
  std::uint16_t number = 0;
  bool confirms = false;
  bool transactional = false;
  std::uint32_t prefetch = 0;
  std::uint32_t global_prefetch = 0;
  std::uint64_t unacked = 0;
  std::uint64_t unconfirmed = 0;
  std::uint64_t uncommitted = 0;
  std::uint64_t uncommitted_acks = 0;
  std::vector<ConsumerInfo> consumers;
};

struct ConnectionInfo : server::Connection::Info {
  std::uint64_t id = 0;
  std::string name;
  std::string vhost;
  net::Peer peer;
  bool blocked = false;
  std::vector<ChannelInfo> channels;
};

ChannelInfo info_of(const server::Channel& channel, Duration usual_timeout) {
  ChannelInfo info{
      channel.number(),      channel.confirming(),           channel.transactional(),
      channel.prefetch(),    channel.global_prefetch(),      channel.unacked(),
      channel.unconfirmed(), channel.uncommitted_messages(), channel.uncommitted_acks()};
  for (const auto& [tag, consumer] : channel.subscriptions()) {
    if (const broker::Queue* queue = consumer->queue) {
      info.consumers.push_back({queue->name(), tag, consumer->arguments, consumer->no_ack,
                                consumer->exclusive, queue->consumers().is_active(*consumer),
                                consumer->prefetch,
                                queue->settings().consumer_timeout.value_or(usual_timeout)});
    }
  }
  return info;
}

ConnectionInfo info_of(const server::Connection& connection) {
  ConnectionInfo info{connection.info(),          connection.id(),   connection.name(),
                      connection.vhost()->name(), connection.peer(), connection.blocked()};
  for (const auto& [number, channel] : connection.channels()) {
    if (channel->is_open()) {
      info.channels.push_back(info_of(*channel, connection.registry().limits().consumer_timeout));
    }
  }
  std::ranges::sort(info.channels, {}, &ChannelInfo::number);
  return info;
}

bool is_running(const server::Connection& connection) {
  return connection.state() == server::Connection::State::running;
}

std::string channel_name(const ConnectionInfo& connection, const ChannelInfo& channel) {
  return fmt::format("{} ({})", connection.name, channel.number);
}

json::object describe_connection(const Call& call, const ConnectionInfo& connection) {
  const json::object properties = to_json(amqp::Table(connection.client_properties));
  const json::value* given_name = properties.if_contains("connection_name");
  return {{"name", connection.name},
          {"user_provided_name", given_name != nullptr ? *given_name : json::value()},
          {"node", call.node.name},
          {"user", connection.user},
          {"vhost", connection.vhost},
          {"state", connection.blocked ? "blocked" : "running"},
          {"type", "network"},
          {"auth_mechanism", connection.mechanism},
          {"recv_oct", connection.bytes_received},
          {"send_oct", connection.bytes_sent},
          {"protocol", "AMQP 0-9-1"},
          {"ssl", connection.peer.tls},
          {"host", connection.peer.local.host},
          {"port", connection.peer.local.port},
          {"peer_host", connection.peer.remote.host},
          {"peer_port", connection.peer.remote.port},
          {"connected_at", epoch_ms(connection.connected_at)},
          {"timeout", connection.heartbeat.count()},
          {"frame_max", connection.frame_max},
          {"channel_max", connection.channel_max},
          {"channels", connection.channels.size()},
          {"client_properties", properties}};
}

void add_channels(json::array& rows, const Call& call, const ConnectionInfo& connection) {
  const json::object details{{"name", connection.name},
                             {"peer_host", connection.peer.remote.host},
                             {"peer_port", connection.peer.remote.port}};
  for (const ChannelInfo& channel : connection.channels) {
    rows.push_back(json::object{{"name", channel_name(connection, channel)},
                                {"number", channel.number},
                                {"node", call.node.name},
                                {"user", connection.user},
                                {"vhost", connection.vhost},
                                {"state", "running"},
                                {"confirm", channel.confirms},
                                {"transactional", channel.transactional},
                                {"prefetch_count", channel.prefetch},
                                {"consumer_count", channel.consumers.size()},
                                {"messages_unacknowledged", channel.unacked},
                                {"messages_unconfirmed", channel.unconfirmed},
                                {"global_prefetch_count", channel.global_prefetch},
                                {"messages_uncommitted", channel.uncommitted},
                                {"acks_uncommitted", channel.uncommitted_acks},
                                {"connection_details", details}});
  }
}

json::object describe_consumer(const Call& call, const ConnectionInfo& connection,
                               const ChannelInfo& channel, const ConsumerInfo& consumer) {
  return {{"consumer_tag", as_text(consumer.tag)},
          {"queue", json::object{{"name", as_text(consumer.queue)}, {"vhost", connection.vhost}}},
          {"ack_required", !consumer.no_ack},
          {"exclusive", consumer.exclusive},
          {"active", consumer.active},
          {"activity_status", consumer.active ? "up" : "waiting"},
          {"prefetch_count", consumer.prefetch},
          {"consumer_timeout", consumer.timeout / std::chrono::milliseconds(1)},
          {"arguments", to_json(amqp::Table(consumer.arguments))},
          {"channel_details", json::object{{"name", channel_name(connection, channel)},
                                           {"number", channel.number},
                                           {"connection_name", connection.name},
                                           {"node", call.node.name},
                                           {"peer_host", connection.peer.remote.host},
                                           {"peer_port", connection.peer.remote.port},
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
  const std::string* user = call.variable("user");
  const std::string* name = call.variable("connection");
  const std::string* channel = call.variable("channel");
  std::vector<ConnectionInfo> connections;
  call.core.look([&] {
    const broker::Vhost* vhost = call.variable("vhost") != nullptr ? &call.vhost() : nullptr;
    for (const auto& [id, one] : call.node.server.connections().all()) {
      if (is_running(*one) && (!vhost || one->vhost() == vhost) &&
          (!user || one->info().user == *user) && (!name || one->name() == *name) &&
          (!channel || channel->starts_with(one->name() + " ("))) {
        connections.push_back(info_of(*one));
      }
    }
  });
  if ((name || channel) && connections.empty()) {
    throw not_found();
  }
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
  const Listing listing{
      .size = connections.size(),
      .name = [&](std::size_t row) { return std::string_view(connections[row].name); },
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
      if (server::Connection* open = call.node.server.connections().find(connection.id)) {
        open->force_close(reason);
      }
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
    return channel_name(connection, channel) != call["channel"];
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

ClientCounts count_clients(const Call& call) {
  const bool of_all = call.has(Role::monitoring);
  ClientCounts counts;
  for (const auto& [id, connection] : call.node.server.connections().all()) {
    if (is_running(*connection) && (of_all || connection->info().user == call.user.name)) {
      ++counts.connections;
      counts.channels += connection->channels().size();
    }
  }
  return counts;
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
