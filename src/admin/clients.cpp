// Connections and channels.

#include "admin/clients.h"

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/client_walks.h"
#include "admin/consumers.h"
#include "admin/encoding.h"
#include "admin/rates.h"
#include "admin/sessions.h"
#include "protocol/amqp10/links.h"

namespace waybill::admin {
namespace {

using protocol::Channel;
using protocol::Connection;

/// A plain copy, which is turned into JSON off the broker's thread.
struct ConnectionInfo : protocol::ClientInfo {
  std::string name;
  std::string vhost;
  bool blocked = false;
  std::size_t channels = 0;
  std::uint64_t unacked = 0;
  session::OctetCounts::Reading octets;
  session::MessageCounts::Reading counts;
  std::chrono::duration<double> span{};
};

/// Null in a connection of AMQP 0-9-1.
const protocol::amqp10::Channel* as_session(const Channel& channel) {
  const bool is_session = channel.connection().info().version == protocol::Version::amqp10;
  return is_session ? static_cast<const protocol::amqp10::Channel*>(&channel) : nullptr;
}

json::object describe_connection(const Call& call, const ConnectionInfo& connection) {
  const json::object properties = to_json(amqp::Table(connection.client_properties));
  const json::value* given_name = properties.if_contains("connection_name");
  const bool is_amqp10 = connection.version == protocol::Version::amqp10;
  json::object object{{"name", connection.name},
                      {"user_provided_name", given_name != nullptr ? *given_name : json::value()},
                      {"node", call.node.name},
                      {"user", connection.user},
                      {"vhost", connection.vhost},
                      {"state", connection.blocked ? "blocked" : "running"},
                      {"type", "network"},
                      {"auth_mechanism", connection.mechanism},
                      {"message_stats", message_stats(connection.counts, connection.span)},
                      {"protocol", is_amqp10 ? "AMQP 1-0" : "AMQP 0-9-1"},
                      {"ssl", connection.peer.tls},
                      {"host", connection.peer.local.host},
                      {"port", connection.peer.local.port},
                      {"peer_host", connection.peer.remote.host},
                      {"peer_port", connection.peer.remote.port},
                      {"connected_at", epoch_ms(connection.connected_at)},
                      {"timeout", connection.heartbeat.count()},
                      {"frame_max", connection.frame_max},
                      {"channel_max", connection.channel_max},
                      {"channels", connection.channels},
                      {"messages_unacknowledged", connection.unacked},
                      {"client_properties", properties}};
  if (is_amqp10) object["container_id"] = as_text(connection.container_id);
  add_octets(object, connection.octets, connection.span);
  return object;
}

json::object describe_channel(const Call& call, const Origin& origin, const ChannelInfo& channel) {
  return {{"name", channel_name(origin.name, channel.number)},
          {"number", channel.number},
          {"node", call.node.name},
          {"user", origin.user},
          {"vhost", origin.vhost},
          {"state", "running"},
          {"confirm", channel.confirms},
          {"transactional", channel.transactional},
          {"prefetch_count", channel.prefetch},
          {"consumer_count", channel.consumers},
          {"messages_unacknowledged", channel.unacked},
          {"messages_unconfirmed", channel.unconfirmed},
          {"global_prefetch_count", channel.global_prefetch},
          {"messages_uncommitted", channel.uncommitted},
          {"acks_uncommitted", channel.uncommitted_acks},
          {"message_stats", message_stats(channel.counts, channel.span)},
          {"connection_details", json::object{{"name", origin.name},
                                              {"peer_host", origin.peer.host},
                                              {"peer_port", origin.peer.port}}}};
}

ItemCopy copy_connection(const Call& call, const Connection& connection) {
  std::size_t channels = 0;
  std::uint64_t unacked = 0;
  for (const auto& [number, channel] : connection.channels().all()) {
    if (!channel->is_open()) continue;
    ++channels;
    unacked += channel->parts().consumers.deliveries().size();
  }
  call.broker().meter().add(connection.channels().all().size() * cost::kLookUp);
  ConnectionInfo info{connection.info(),
                      connection.info().name(),
                      connection.vhost().name(),
                      connection.blocked(),
                      channels,
                      unacked,
                      connection.octets().read(),
                      connection.message_counts(),
                      call.broker().sampler().span()};
  const std::size_t bytes = sizeof(info) + kClientNamesBytes + info.client_properties.size();
  return {bytes, [&call, info = std::move(info)] { return describe_connection(call, info); }};
}

ItemCopy copy_channel(const Call& call, const Connection& connection, const Channel& channel) {
  const ChannelInfo info = channel_info(channel);
  return {sizeof(info) + sizeof(Origin) + kClientNamesBytes,
          [&call, origin = origin_of(connection), info] {
            return describe_channel(call, origin, info);
          }};
}

Walk<Connection> connections_of(const Call& call, const ConnectionChoice& choice) {
  return in_connections<Connection>(call, choice, [](const auto& one, const auto& visit) {
    visit(one);
    return false;
  });
}

/// By the path's user, connection or channel. Without the role, a user reaches only its own, and
/// naming another's is refused.
ConnectionChoice reachable(const Call& call, Role role) {
  ConnectionChoice choice;
  if (const std::string* user = call.variable("user")) choice.user = *user;
  const std::string* name = call.variable("connection");
  const std::string* channel = call.variable("channel");
  if (name != nullptr || channel != nullptr) {
    visit_all(call, connections_of(call, {}), [&](const Connection& one) {
      if (name != nullptr ? one.info().name() == *name
                          : channel->starts_with(one.info().name() + " (")) {
        choice = {one.id(), one.info().user, one.info().has_token};
      }
    });
    if (!choice.id) throw not_found();
  }
  if (!call.has(role)) {
    const ConnectionChoice named = choice;
    choice.narrow_to(call.user);
    if ((named.user && named.user != choice.user) ||
        (named.by_token && named.by_token != choice.by_token)) {
      throw not_authorised("User not authorised to access object");
    }
  }
  return choice;
}

Listing connection_listing(const Call& call) {
  const auto describe = [&call](const Connection& one, const Visit<Item>& visit) {
    visit({.name = one.info().name(),
           .copy = [&] { return copy_connection(call, one); },
           .other_name = client_name_of(one.info())});
    return false;
  };
  return in_connections<Item>(call, reachable(call, Role::monitoring), describe);
}

Listing channel_listing(const Call& call, const ConnectionChoice& choice) {
  const auto describe = [&call](const Connection& connection, const Channel& channel,
                                const Visit<Item>& visit) {
    visit({channel_name(connection.info().name(), channel.number()),
           [&] { return copy_channel(call, connection, channel); }});
    return false;
  };
  return in_connections<Item>(call, choice, EachChannel(call, describe));
}

http::Response list_connections(const Call& call) {
  return list_response(call, connection_listing(call));
}

http::Response show_connection(const Call& call) {
  return json_response(first_item(call, connection_listing(call)));
}

http::Response close_connections(const Call& call) {
  const std::string_view reason =
      call.request.header("x-reason").value_or("Closed via management plugin");
  visit_all(call, connections_of(call, reachable(call, Role::administrator)),
            [&](const Connection& one) {
              call.node.server.connections().find(one.id())->force_close(reason);
              call.broker().meter().add(cost::kObject + cost::kSystemCall);
            });
  return no_content();
}

http::Response list_channels(const Call& call) {
  return list_response(call, channel_listing(call, reachable(call, Role::monitoring)));
}

http::Response show_channel(const Call& call) {
  const ConnectionChoice choice = reachable(call, Role::monitoring);
  return written_response(
      json_object(first_item(call, channel_listing(call, choice)),
                  {{"consumer_details", whole_list(call, consumer_listing(call, choice))}}));
}

http::Response list_sessions(const Call& call) {
  const auto describe = [](const Connection& /*owner*/, const Channel& channel,
                           const Visit<Item>& visit) {
    if (const auto* session = as_session(channel))
      visit({"", [&] { return copy_session(*session); }});
    return false;
  };
  return list_response(call, in_connections<Item>(call, reachable(call, Role::monitoring),
                                                  EachChannel(call, describe)));
}

}  // namespace

std::string channel_name(std::string_view connection, std::uint16_t number) {
  return fmt::format("{} ({})", connection, number);
}

ChannelInfo channel_info(const Channel& channel) {
  const Channel::Parts parts = channel.parts();
  const session::PublisherLink& publisher = parts.publisher;
  const session::ConsumerLinks& links = parts.consumers;
  return {channel.number(),
          publisher.is_confirming(),
          parts.transaction != nullptr,
          parts.prefetch,
          links.shared_prefetch(),
          links.deliveries().size(),
          publisher.unconfirmed(),
          parts.transaction != nullptr ? parts.transaction->messages() : 0,
          links.deliveries().deferred_answers(),
          links.all().size(),
          parts.message_counts(),
          channel.connection().sessions().broker().sampler().span()};
}

Walk<Connection> all_connections(const Call& call) { return connections_of(call, {}); }

Walk<Channel> all_channels(const Call& call) {
  const auto visit_one = [](const Connection& /*owner*/, const Channel& channel,
                            const Visit<Channel>& visit) {
    visit(channel);
    return false;
  };
  return in_connections<Channel>(call, {}, EachChannel(call, visit_one));
}

ClientCounts count_clients(const Call& call) {
  ConnectionChoice choice;
  if (!call.has(Role::monitoring)) choice.narrow_to(call.user);
  ClientCounts counts;
  visit_all(call, connections_of(call, choice), [&](const Connection& one) {
    ++counts.connections;
    counts.channels += one.channels().all().size();
    if (one.info().version != protocol::Version::amqp10) return;
    ++counts.amqp10_connections;
    call.broker().meter().add(one.channels().all().size() * cost::kMessage);
    for (const auto& [number, channel] : one.channels().all()) {
      if (!channel->is_open()) continue;
      ++counts.amqp10_sessions;
      counts.amqp10_links += as_session(*channel)->links().size();
    }
  });
  return counts;
}

Endpoints client_endpoints() {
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
      {"GET", "connections/{connection}/sessions", management, list_sessions},
      {"GET", "channels/{channel}", management, show_channel},
  };
}

}  // namespace waybill::admin
