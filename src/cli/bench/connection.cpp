#include "cli/bench/connection.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <string>

#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::bench {
namespace {

template <typename Close>
void throw_if_close(std::string_view payload) {
  if (amqp::peek_method_id(payload) == Close::kId) {
    const Close close = or_throw(amqp::decode<Close>(payload));
    throw std::runtime_error(fmt::format("the broker refused: {} {}",
                                         static_cast<int>(close.reply_code), close.reply_text));
  }
}

}  // namespace

Connection::Connection(const Target& target) : socket_(target) {
  output_.append(amqp::kProtocolHeader);
  await<amqp::ConnectionStart>();

  amqp::TableBuilder capabilities;
  capabilities.add("authentication_failure_close", true).add("basic.nack", true);
  amqp::TableBuilder client;
  client.add("product", "waybill bench").add("capabilities", capabilities.view());
  const std::string login = '\0' + target.url.user + '\0' + target.url.password;
  const auto tune = call<amqp::ConnectionTune>(amqp::ConnectionStartOk{
      .client_properties = client.view(), .mechanism = "PLAIN", .response = login});
  if (tune.frame_max != 0) {
    frame_max_ = std::clamp(tune.frame_max, amqp::kFrameMaxMin, frame_max_);
  }
  write(amqp::ConnectionTuneOk{.channel_max = kOnlyChannel, .frame_max = frame_max_});
  call<amqp::ConnectionOpenOk>(amqp::ConnectionOpen{target.url.vhost});
  call<amqp::ChannelOpenOk>(amqp::ChannelOpen{});
}

void Connection::publish(std::string_view queue, std::string_view properties,
                         std::string_view body) {
  write(amqp::BasicPublish{.routing_key = queue});
  amqp::write_content(output_, kOnlyChannel, properties, body, frame_max_);
}

bool Connection::flush() {
  if (!output_.empty()) {
    output_.consume(socket_.send(output_.view()));
  }
  return output_.empty();
}

void Connection::reject_close(std::string_view payload) {
  throw_if_close<amqp::ConnectionClose>(payload);
  throw_if_close<amqp::ChannelClose>(payload);
}

std::string_view Connection::await_payload(amqp::MethodId id) {
  while (!flush()) {
    socket_.wait(POLLOUT);
  }
  for (bool open = true;; open = socket_.receive(input_, amqp::kFrameMaxMin)) {
    std::string_view reply;
    take_frames([&](const amqp::Frame& frame) {
      if (frame.type == amqp::FrameType::method) {
        reject_close(frame.payload);
        reply = amqp::peek_method_id(frame.payload) == id ? frame.payload : "";
      }
      return reply.empty();
    });
    if (!reply.empty()) {
      return reply;
    }
    if (!open) {
      throw_hung_up();
    }
    socket_.wait(POLLIN);
  }
}

void Connection::throw_hung_up() { throw std::runtime_error("the broker hung up"); }

}  // namespace waybill::bench
