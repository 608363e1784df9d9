// Publishing a message, as an AMQP client would.

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/message_json.h"
#include "session/publisher_link.h"

namespace waybill::admin {
namespace {

using access::Access;
using Progress = broker::Progress;

constexpr std::size_t kHeaderFrameOverhead = 20;

void check_sizes(const server::Limits& limits, const broker::Publication& message) {
  or_refuse(session::check_body_size(message.body.size(), limits.message_bytes_max));
  if (message.raw_properties.size() + kHeaderFrameOverhead > limits.frame_bytes_max) {
    throw bad_request("the properties do not fit a frame of {} bytes", limits.frame_bytes_max);
  }
}

/// `deferred` also while the disk is too far behind.
broker::Published try_publish(const Call& call, const broker::Publication& message) {
  session::Session caller = call.open_session();
  session::PublisherLink link(caller);
  if (link.admit() == session::Admission::blocked) {
    call.require(Access::write);
    throw unavailable("publishers are blocked: " + caller.sessions().alarm());
  }
  // The link lasts for one message, so its own throttle would never hold a flood back.
  store::Throttle& throttle = call.core.throttle_of(call.user.name);
  if (!throttle.admits(call.uptime())) return {.deferred = true};
  throttle.start();
  auto published = link.publish(call.name(), message);
  throttle.charge();
  if (!published && call.may(Access::write, broker::Kind::exchange, call.name()) &&
      call.exchange().declaration().internal) {
    throw bad_request("{}",
                      published.error().text);  // RabbitMQ does not count it as a lack of rights.
  }
  return or_refuse(std::move(published));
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
  check_sizes(call.node.server.limits(), message);
  broker::Published published;
  call.core.change_in_slices([&] {
    published = try_publish(call, message);
    return published.deferred ? Progress::waiting : Progress::done;
  });
  if (published.nacked) {
    throw bad_request("Unable to publish message. {}",
                      published.refused ? "Check queue limits." : "It is a duplicate.");
  }
  json::object answer{{"routed", published.routed}};
  if (published.duplicate != broker::Duplicate::no) {
    answer["duplicate_in"] = published.duplicate == broker::Duplicate::in_all ? "all" : "some";
  }
  return json_response(answer);
}

}  // namespace

Endpoints publish_endpoints() {
  return {{"POST", "exchanges/{vhost}/{exchange}/publish", Role::management, publish_message}};
}

}  // namespace waybill::admin
