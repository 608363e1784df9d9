// Connections, channels and consumers.

#include "admin/clients.h"

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "admin/rates.h"
#include "admin/sessions.h"
#include "broker/streams/stream.h"
#include "protocol/amqp10/links.h"

namespace waybill::admin {
namespace {

using protocol::Channel;
using protocol::Connection;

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
  std::uint32_t unacked = 0;
  std::optional<std::int64_t> next_offset;  ///< In a stream.
};

/// What a channel or a consumer shows of its connection.
struct Origin {
  std::string name;
  std::string user;
  std::string vhost;
  HostPort peer;
  std::string client_name;
};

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

/// About what the names in one copy take.
constexpr std::size_t kClientNamesBytes = 256;

/// The name that the application has given its connection. Empty if there is none.
std::string_view client_name_of(const protocol::ClientInfo& client) {
  const auto given = amqp::Table(client.client_properties).find("connection_name");
  return amqp::clip_to_short_string(
      given.value_or(amqp::Value()).as_string().value_or(client.container_id));
}

Origin origin_of(const Connection& connection) {
  return {connection.info().name(), connection.info().user, connection.vhost().name(),
          connection.info().peer.remote, as_text(client_name_of(connection.info()))};
}

bool is_running(const Connection& connection) {
  return connection.state() == Connection::State::running;
}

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

json::object channel_details(const Call& call, const Origin& origin, std::uint16_t channel) {
  return {{"name", channel_name(origin.name, channel)},
          {"number", channel},
          {"connection_name", origin.name},
          {"client_name", origin.client_name},
          {"node", call.node.name},
          {"peer_host", origin.peer.host},
          {"peer_port", origin.peer.port},
          {"user", origin.user}};
}

json::object describe_consumer(const Call& call, const Origin& origin, std::uint16_t channel,
                               const ConsumerInfo& consumer) {
  json::object object{
      {"consumer_tag", as_text(consumer.tag)},
      {"queue", json::object{{"name", as_text(consumer.queue)}, {"vhost", origin.vhost}}},
      {"ack_required", !consumer.no_ack},
      {"exclusive", consumer.exclusive},
      {"active", consumer.active},
      {"activity_status", consumer.active ? "up" : "waiting"},
      {"prefetch_count", consumer.prefetch},
      {"messages_unacknowledged", consumer.unacked},
      {"consumer_timeout", consumer.timeout / std::chrono::milliseconds(1)},
      {"arguments", to_json(amqp::Table(consumer.arguments))},
      {"channel_details", channel_details(call, origin, channel)}};
  if (consumer.next_offset) object["next_offset"] = *consumer.next_offset;
  return object;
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

ItemCopy copy_consumer(const Call& call, const Connection& connection, std::uint16_t channel,
                       const session::ConsumerLink& consumer) {
  const broker::Queue& queue = *consumer.queue();
  ConsumerInfo info{
      queue.name(),
      consumer.tag,
      consumer.arguments(),
      consumer.no_ack,
      consumer.exclusive,
      queue.consumers().is_active(consumer),
      consumer.prefetch(),
      queue.settings().consumer_timeout.value_or(call.node.server.limits().consumer_timeout),
      consumer.unacked,
      queue.stream() != nullptr ? queue.stream()->readers().next_offset_of(consumer)
                                : std::nullopt};
  const std::size_t bytes =
      sizeof(info) + sizeof(Origin) + kClientNamesBytes + info.arguments.size();
  return {bytes, [&call, origin = origin_of(connection), channel, info = std::move(info)] {
            return describe_consumer(call, origin, channel, info);
          }};
}

/// Which connections a request is about.
struct Choice {
  std::optional<std::uint64_t> id;
  std::optional<std::string> user;
  /// A token's bearer is not the stored user of the same name.
  std::optional<bool> by_token;

  void narrow_to(const Caller& caller) {
    user = caller.name;
    by_token = caller.granted.token != nullptr;
  }
  [[nodiscard]] bool covers(const Connection& connection) const {
    return (!user || connection.info().user == *user) &&
           (!by_token || connection.info().has_token == *by_token);
  }
};

/// Walks the chosen connections in the path's vhost, in the order in which they came, each with a
/// copy of `inner`.
template <typename T, typename Inner>
Walk<T> in_connections(const Call& call, const Choice& choice, Inner inner) {
  auto in_one = [inner, choice, vhost = call.variable("vhost")](
                    std::uint64_t /*id*/, const auto& connection, const Visit<T>& visit) mutable {
    return is_running(*connection) && choice.covers(*connection) &&
           (vhost == nullptr || connection->vhost().name() == *vhost) && inner(*connection, visit);
  };
  return [&call, each = each_entry(in_one, choice.id ? &*choice.id : nullptr),
          begun = false](const Visit<T>& visit) mutable {
    if (!std::exchange(begun, true)) call.require_vhost_in_path();
    return each(call.node.server.connections().all(), visit);
  };
}

Walk<Connection> connections_of(const Call& call, const Choice& choice) {
  return in_connections<Connection>(call, choice, [](const auto& one, const auto& visit) {
    visit(one);
    return false;
  });
}

/// Walks a connection's open channels by number, or the one in the path, each with a copy of
/// `Inner`.
template <typename Inner>
class EachChannel {
 public:
  EachChannel(const Call& call, Inner fresh) : call_(call), fresh_(std::move(fresh)) {}

  bool operator()(const Connection& connection, const auto& visit) {
    if (!numbers_) list_numbers(connection);
    if (numbers_->empty()) return false;
    const auto found = connection.channels().all().find(numbers_->back());
    if (!inner_) inner_.emplace(fresh_);
    if (found == connection.channels().all().end() || !is_wanted(connection, *found->second) ||
        !(*inner_)(connection, *found->second, visit)) {
      numbers_->pop_back();
      inner_.reset();
    }
    return true;
  }

 private:
  void list_numbers(const Connection& connection) {
    numbers_.emplace();
    for (const auto& [number, channel] : connection.channels().all()) numbers_->push_back(number);
    std::ranges::sort(*numbers_, std::greater());
    call_.broker().meter().add(numbers_->size() * cost::kMessage);
  }

  [[nodiscard]] bool is_wanted(const Connection& connection, const Channel& channel) const {
    const std::string* name = call_.variable("channel");
    return channel.is_open() &&
           (name == nullptr || *name == channel_name(connection.info().name(), channel.number()));
  }

  const Call& call_;
  Inner fresh_;
  std::optional<std::vector<std::uint16_t>> numbers_;  ///< Those that are left, the next one last.
  std::optional<Inner> inner_;
};

/// By the path's user, connection or channel. Without the role, a user reaches only its own, and
/// naming another's is refused.
Choice reachable(const Call& call, Role role) {
  Choice choice;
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
    const Choice named = choice;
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

Listing channel_listing(const Call& call, const Choice& choice) {
  const auto describe = [&call](const Connection& connection, const Channel& channel,
                                const Visit<Item>& visit) {
    visit({channel_name(connection.info().name(), channel.number()),
           [&] { return copy_channel(call, connection, channel); }});
    return false;
  };
  return in_connections<Item>(call, choice, EachChannel(call, describe));
}

Listing chosen_consumers(const Call& call, const Choice& choice) {
  const auto describe = [&call, queue = call.variable("queue"), checks_vhost = !choice.id](
                            std::string_view /*tag*/, const auto& consumer,
                            const Connection& connection, std::uint16_t channel,
                            const Visit<Item>& visit) {
    if (consumer->queue() != nullptr && (queue == nullptr || consumer->queue()->name() == *queue) &&
        (!checks_vhost || call.sees(connection.vhost().name()))) {
      visit({"", [&] { return copy_consumer(call, connection, channel, *consumer); }});
    }
    return false;
  };
  auto in_channel = [describe, last = std::optional<std::string>()](
                        const Connection& connection, const Channel& channel,
                        const Visit<Item>& visit) mutable {
    const auto& all = channel.parts().consumers.all();
    const auto next = last ? all.upper_bound(*last) : all.begin();
    if (next == all.end()) return false;
    last = next->first;
    describe(next->first, next->second, connection, channel.number(), visit);
    return true;
  };
  return in_connections<Item>(call, choice, EachChannel(call, in_channel));
}

/// Counts what one channel holds of the path's queue: by consumers, cancelled ones too, and gets.
class UnackedCount {
 public:
  explicit UnackedCount(const Call& call) : call_(call) {}

  bool operator()(const Connection& connection, const Channel& channel, const Visit<Item>& visit) {
    const broker::Queue* queue = &call_.queue();
    const auto add = [&](const session::Unacked::Entry& entry) {
      if (entry.delivery.queue == queue && count_++ == 0) oldest_ = entry.since;
    };
    next_tag_ = channel.parts().consumers.deliveries().unacked().visit_some(*next_tag_, add);
    if (next_tag_ || count_ == 0) return next_tag_.has_value();
    const auto age = duration_cast<Duration>(connection.sessions().now() - oldest_);
    visit({"", [&] {
             return copy_of(
                 json::object{{"count", count_},
                              {"oldest_delivered_at", epoch_ms(call_.broker().now() - age)},
                              {"channel_details",
                               channel_details(call_, origin_of(connection), channel.number())}});
           }});
    return false;
  }

 private:
  const Call& call_;
  std::optional<std::uint64_t> next_tag_ = 0;
  std::uint64_t count_ = 0;
  session::SteadyTime oldest_;
};

http::Response list_unacked(const Call& call) {
  call.core.look([&] { std::ignore = call.queue(); });
  return list_response(call, in_connections<Item>(call, {}, EachChannel(call, UnackedCount(call))));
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
  const Choice choice = reachable(call, Role::monitoring);
  return written_response(
      json_object(first_item(call, channel_listing(call, choice)),
                  {{"consumer_details", whole_list(call, chosen_consumers(call, choice))}}));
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

http::Response list_consumers(const Call& call) {
  if (call.variable("queue") != nullptr) call.core.look([&] { std::ignore = call.queue(); });
  return list_response(call, consumer_listing(call));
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

Listing consumer_listing(const Call& call) { return chosen_consumers(call, {}); }

ClientCounts count_clients(const Call& call) {
  Choice choice;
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
      {"GET", "consumers", management, list_consumers},
      {"GET", "consumers/{vhost}", management, list_consumers},
      {"GET", "queues/{vhost}/{queue}/consumers", management, list_consumers},
      {"GET", "queues/{vhost}/{queue}/unacked", management, list_unacked},
  };
}

}  // namespace waybill::admin
