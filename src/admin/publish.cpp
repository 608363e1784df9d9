// Publishing a message, as an AMQP client would.

#include "broker/routing/publish.h"
#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/encoding.h"

namespace waybill::admin {
namespace {

using access::Access;
using Progress = broker::Progress;

constexpr std::size_t kHeaderFrameOverhead = 20;

/// In a buffer that the store can take over, so that the core does not copy it.
store::BodyBuffer payload_from(const Call& call, const Fields& fields) {
  std::string_view payload = fields.long_text("payload");
  std::optional<std::string> decoded;
  if (fields.choice("payload_encoding", {"string", "base64"}) == 1) {
    call.memory.grow(payload.size());
    decoded = from_base64(payload);
    if (!decoded) throw bad_request("'payload' is not base64");
    payload = *decoded;
  }
  store::BodyBuffer buffer(payload.size());
  buffer.append(payload);
  return buffer;
}

broker::Exchange& exchange_for(const Call& call, const broker::Publication& message) {
  call.require(Access::write, broker::Kind::exchange, call.name());
  broker::Exchange& exchange = call.exchange();
  call.require_topic(Access::write, exchange, message.routing_key);
  const server::Limits& limits = call.node.server.limits();
  for (const auto& allowed :
       {session::check_publishable(exchange),
        call.rights().check_user_id(message.properties.user_id.value_or(call.user.name)),
        session::check_body_size(message.body.size(), limits.message_bytes_max)}) {
    if (!allowed) {
      throw bad_request("{}", allowed.error().text);
    }
  }
  if (message.raw_properties.size() + kHeaderFrameOverhead > limits.frame_bytes_max) {
    throw bad_request("the properties do not fit a frame of {} bytes", limits.frame_bytes_max);
  }
  if (const std::string& alarm = call.node.server.sessions().alarm(); !alarm.empty()) {
    throw unavailable("publishers are blocked: " + alarm);
  }
  return exchange;
}

http::Response publish_message(const Call& call) {
  const json::object body = call.body();
  const Fields fields(body);
  const std::string routing_key = fields.name("routing_key");
  store::BodyBuffer payload = payload_from(call, fields);
  const std::string wire_properties = properties_from(fields.object("properties"));
  const amqp::Properties properties = amqp::view_properties(wire_properties);
  const broker::Publication message{routing_key, wire_properties, properties, payload.view(),
                                    true,        &payload};
  broker::Published published;
  call.core.change_in_slices([&] {
    broker::Exchange& exchange = exchange_for(call, message);
    store::Throttle& throttle = call.core.throttle_of(call.user.name);
    if (!throttle.admits(call.uptime())) return Progress::waiting;
    published = or_refuse(publish(exchange, message, broker::Commit::if_warm));
    throttle.charge();
    return published.deferred ? Progress::waiting : Progress::done;
  });
  if (published.nacked) {
    throw bad_request("Unable to publish message. Check queue limits.");
  }
  return json_response(json::object{{"routed", published.routed}});
}

}  // namespace

Endpoints publish_endpoints() {
  return {{"POST", "exchanges/{vhost}/{exchange}/publish", Role::management, publish_message}};
}

}  // namespace waybill::admin
