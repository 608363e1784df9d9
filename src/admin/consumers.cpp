// Consumers, and who holds a queue's unacknowledged messages.

#include "admin/consumers.h"

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "broker/streams/stream.h"

namespace waybill::admin {
namespace {

using protocol::Channel;
using protocol::Connection;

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

http::Response list_consumers(const Call& call) {
  if (call.variable("queue") != nullptr) call.core.look([&] { std::ignore = call.queue(); });
  return list_response(call, consumer_listing(call));
}

}  // namespace

Listing consumer_listing(const Call& call, const ConnectionChoice& choice) {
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

Endpoints consumer_endpoints() {
  using enum Role;
  return {
      {"GET", "consumers", management, list_consumers},
      {"GET", "consumers/{vhost}", management, list_consumers},
      {"GET", "queues/{vhost}/{queue}/consumers", management, list_consumers},
      {"GET", "queues/{vhost}/{queue}/unacked", management, list_unacked},
  };
}

}  // namespace waybill::admin
