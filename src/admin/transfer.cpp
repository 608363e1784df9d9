// Publishing and getting messages, as an AMQP client would.

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/objects.h"
#include "broker/queues/returns.h"
#include "broker/routing/publish.h"

namespace waybill::admin {
namespace {

using access::Access;
using Progress = broker::Progress;

constexpr std::size_t header_frame_overhead = 20;
constexpr std::int64_t got_messages_max = 10'000;
constexpr std::size_t got_bytes_max = 64U << 20U;

std::string payload_from(const Fields& fields) {
  std::string payload = fields.text("payload");
  if (fields.choice("payload_encoding", {"string", "base64"}) == 0) {
    return payload;
  }
  auto bytes = from_base64(payload);
  if (!bytes) {
    throw bad_request("'payload' is not base64");
  }
  return std::move(*bytes);
}

broker::Exchange& exchange_for(const Call& call, const broker::Publication& message) {
  call.require(Access::write, broker::Kind::exchange, call.name());
  broker::Exchange& exchange = call.exchange();
  call.require_topic(Access::write, exchange, message.routing_key);
  const server::Limits& limits = call.node.server.limits();
  for (const auto& allowed :
       {broker::check_publishable(exchange),
        broker::check_user_id(message.properties, call.user.name, &call.user),
        broker::check_body_size(message.body.size(), limits.message_bytes_max)}) {
    if (!allowed) {
      throw bad_request("{}", allowed.error().text);
    }
  }
  if (message.raw_properties.size() + header_frame_overhead > limits.frame_bytes_max) {
    throw bad_request("the properties do not fit a frame of {} bytes", limits.frame_bytes_max);
  }
  if (const std::string& alarm = call.node.server.connections().alarm(); !alarm.empty()) {
    throw Refusal(503, "service_unavailable", "publishers are blocked: " + alarm);
  }
  return exchange;
}

http::Response publish_message(const Call& call) {
  const json::object body = call.body();
  const Fields fields(body);
  const std::string routing_key = fields.name("routing_key");
  const std::string payload = payload_from(fields);
  const std::string wire_properties = properties_from(fields.object("properties"));
  const amqp::Properties properties = amqp::view_properties(wire_properties);
  const broker::Publication message{routing_key, wire_properties, properties, payload, true};
  broker::Published published;
  call.core.change_in_slices([&] {
    published = or_refuse(publish(exchange_for(call, message), message, broker::Commit::if_warm));
    return published.deferred ? Progress::waiting : Progress::done;
  });
  if (published.nacked) {
    throw bad_request("Unable to publish message. Check queue limits.");
  }
  return json_response(json::object{{"routed", published.routed}});
}

/// Takes messages as basic.get does, and settles them all at the end.
class Getter final : public broker::Consumer {
 public:
  Getter(const Call& call, const Fields& fields)
      : call_(call),
        wanted_(fields.integer("count", 0, INT64_MAX)),
        truncate_(fields.integer("truncate", 0, INT64_MAX, INT64_MAX)),
        always_base64_(fields.choice("encoding", {"auto", "base64"}) == 1),
        mode_(static_cast<Mode>(
            fields.choice("ackmode", {"ack_requeue_true", "reject_requeue_true",
                                      "ack_requeue_false", "reject_requeue_false"}))) {}

  [[nodiscard]] Progress take_some() {
    if (queue_id_ == broker::ObjectId{}) {
      call_.require(Access::read, broker::Kind::queue, call_.name());
      queue_id_ = call_.shared_queue().id();
      call_.queue().touch();
    }
    auto* queue = static_cast<broker::Queue*>(call_.broker().registry().find(queue_id_));
    while (queue != nullptr && has_room()) {
      using Outcome = broker::Dispatcher::Outcome;
      const Outcome outcome = queue->dispatcher().take(*this);
      if (outcome == Outcome::empty ||
          (outcome == Outcome::waiting && queue->dispatcher().withholds())) {
        break;
      }
      if (outcome != Outcome::taken) {
        return outcome == Outcome::more ? Progress::more : Progress::waiting;
      }
      got_.back().left = queue->ready().count;
    }
    settle();
    return Progress::done;
  }

  [[nodiscard]] json::array items() const {
    json::array items;
    for (const Got& got : got_) {
      json::object item = to_json(got.message, always_base64_);
      item["redelivered"] = got.redelivered;
      item["message_count"] = got.left;
      items.push_back(std::move(item));
    }
    return items;
  }

 private:
  enum class Mode { look, look_too, ack, reject };

  struct Got {
    broker::Peeked message;
    bool redelivered = false;
    std::uint64_t left = 0;
  };

  bool has_room() override {
    return std::ssize(got_) < std::min(wanted_, got_messages_max) && bytes_ < got_bytes_max;
  }

  void deliver(const broker::Delivery& delivery, const broker::Message& message,
               bool redelivered) override {
    deliveries_.push_back(delivery);
    got_.push_back({{.exchange = std::string(message.exchange),
                     .routing_key = std::string(message.routing_key),
                     .properties = std::string(message.properties),
                     .body = std::string(message.body.bytes.substr(0, truncate_)),
                     .body_bytes = message.body.size},
                    redelivered});
    bytes_ += message.properties.size() + message.body.size;
  }

  void settle() const {
    if (mode_ != Mode::ack) {
      using enum broker::Return;
      for (const broker::Delivery& delivery : deliveries_) {
        give_back_now(delivery, mode_ == Mode::reject ? reject_without_requeue : untouched);
      }
      return;
    }
    for (const broker::Delivery& delivery : deliveries_) {
      delivery.queue->ack(delivery);
    }
  }

  const Call& call_;
  const std::int64_t wanted_;
  const std::int64_t truncate_;
  const bool always_base64_;
  const Mode mode_;
  broker::ObjectId queue_id_{};
  std::vector<broker::Delivery> deliveries_;
  std::vector<Got> got_;
  std::size_t bytes_ = 0;
};

http::Response get_messages(const Call& call) {
  const json::object body = call.body();
  Getter getter(call, Fields(body));
  call.core.change_in_slices([&] { return getter.take_some(); });
  return json_response(getter.items());
}

}  // namespace

Routes transfer_routes() {
  return {{"POST", "exchanges/{vhost}/{exchange}/publish", Role::management, publish_message},
          {"POST", "queues/{vhost}/{queue}/get", Role::management, get_messages}};
}

}  // namespace waybill::admin
