#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sim/require.h"
#include "sim/sim_transport.h"
#include "wire/amqp091/methods.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::sim {

/// An AMQP 0-9-1 client in memory. It requires that all it reads is well formed, and keeps what a
/// test may ask about.
class SimClient : public SimTransport {
 public:
  static constexpr std::size_t kFrameMax = 128U << 10U;

  struct Message {
    amqp::MethodId method = 0;  ///< Deliver, get-ok or return.
    std::string consumer;
    std::uint64_t tag = 0;
    std::string body;
  };
  struct Heard {
    std::map<amqp::MethodId, std::size_t> methods;
    std::vector<Message> messages;
    std::vector<std::string> errors;  ///< The text of each close that the broker has sent.
    std::uint32_t message_count = 0;  ///< Of the last declare-ok.
    std::size_t heartbeats = 0;
  };

  Heard heard;
  /// If it is set, it takes what the broker has sent. See `SimPeer`.
  std::function<void()> other_reader;

  /// While it does not read, the broker can send only a little more.
  void set_reading(bool reading) {
    reading_ = reading;
    unread_bytes_max = reading ? 4 * kFrameMax : from_broker.size() + 1000;
  }

  template <typename Method>
  void send(const Method& method, std::uint16_t channel = 1) {
    write_method(to_broker, channel, method);
  }
  using SimTransport::send;

  /// Sends the whole handshake, and opens channel 1.
  void log_in(std::string_view vhost = "/", std::uint16_t heartbeat = 0) {
    amqp::TableBuilder capabilities;
    capabilities.add("connection.blocked", true).add("consumer_cancel_notify", true);
    amqp::TableBuilder properties;
    properties.add("capabilities", capabilities.view());
    to_broker.append(amqp::kProtocolHeader);
    send(amqp::ConnectionStartOk{properties.view(), "PLAIN", {"\0guest\0guest", 12}}, 0);
    send(amqp::ConnectionTuneOk{.heartbeat = heartbeat}, 0);
    send(amqp::ConnectionOpen{vhost}, 0);
    send(amqp::ChannelOpen{});
  }

  void publish(const amqp::BasicPublish& method, std::string_view body, std::uint16_t channel = 1,
               const amqp::Properties& properties = {}) {
    begin_publish(method, body.size(), channel, properties);
    send_body(body, channel);
  }
  void begin_publish(const amqp::BasicPublish& method, std::uint64_t body_bytes,
                     std::uint16_t channel = 1, const amqp::Properties& properties = {}) {
    send(method, channel);
    amqp::write_content_header(to_broker, channel, {body_bytes, encode_properties(properties)});
  }
  void send_body(std::string_view piece, std::uint16_t channel = 1) {
    amqp::write_body(to_broker, channel, piece, kFrameMax);
  }

  template <typename Method>
  [[nodiscard]] std::size_t count() const {
    const auto found = heard.methods.find(Method::kId);
    return found == heard.methods.end() ? 0 : found->second;
  }

  /// Takes the whole frames that the broker has sent.
  void read() {
    if (other_reader) return reading_ ? other_reader() : void();
    while (reading_ && !from_broker.view().starts_with("AMQP")) {
      const amqp::Split split = amqp::split_frame(from_broker.view(), 2 * kFrameMax);
      if (split.status == amqp::SplitStatus::need_more) break;
      require(split.status == amqp::SplitStatus::complete, "a frame is malformed");
      on_frame(split.frame);
      from_broker.consume(split.size);
    }
  }

 private:
  struct Channel {
    std::uint64_t delivered = 0;
    std::uint64_t confirmed = 0;
  };

  void on_frame(const amqp::Frame& frame) {
    if (!arriving_) {
      if (frame.type == amqp::FrameType::heartbeat) return void(++heard.heartbeats);
      require(frame.type == amqp::FrameType::method, "content comes without its method");
      return on_method(frame, amqp::AllMethods{});
    }
    const auto expected = body_bytes_ ? amqp::FrameType::body : amqp::FrameType::header;
    require(frame.type == expected && frame.channel == arriving_on_, "a message is interrupted");
    if (body_bytes_) {
      arriving_->body += frame.payload;
    } else {
      body_bytes_ = amqp::decode_content_header(frame.payload).value().body_size;
    }
    require(arriving_->body.size() <= *body_bytes_, "a body is longer than declared");
    if (arriving_->body.size() < *body_bytes_) return;
    heard.messages.push_back(*std::exchange(arriving_, std::nullopt));
    body_bytes_.reset();
  }

  template <typename... Methods>
  void on_method(const amqp::Frame& frame, amqp::MethodList<Methods...> /*all*/) {
    const amqp::MethodId id = amqp::peek_method_id(frame.payload);
    ++heard.methods[id];
    if (id == amqp::ChannelOpenOk::kId) channels_[frame.channel] = {};
    require(frame.channel == 0 || channels_.contains(frame.channel), "{} on a closed channel",
            amqp::method_name(id));
    require(!closed_ || id == amqp::ConnectionCloseOk::kId, "{} after the connection's close",
            amqp::method_name(id));
    arriving_on_ = frame.channel;
    const bool known =
        ((id == Methods::kId && (on(amqp::decode<Methods>(frame.payload).value()), true)) || ...);
    require(known, "an unknown method");
  }

  void on(const auto& /*method*/) {}
  void on(const amqp::BasicDeliver& method) {
    on_delivery({method.kId, std::string(method.consumer_tag), method.delivery_tag});
  }
  void on(const amqp::BasicGetOk& method) { on_delivery({method.kId, "", method.delivery_tag}); }
  void on(const amqp::BasicReturn& method) { arriving_ = Message{method.kId}; }
  void on(const amqp::BasicAck& method) { on_confirm(method.delivery_tag, method.multiple); }
  void on(const amqp::BasicNack& method) { on_confirm(method.delivery_tag, method.multiple); }
  void on(const amqp::QueueDeclareOk& method) { heard.message_count = method.message_count; }
  void on(const amqp::ChannelClose& method) { heard.errors.emplace_back(method.reply_text); }
  void on(const amqp::ConnectionCloseOk& /*method*/) { closed_ = true; }
  void on(const amqp::ConnectionClose& method) {
    heard.errors.emplace_back(method.reply_text);
    closed_ = true;
  }

  void on_delivery(Message message) {
    require(message.tag == ++channels_[arriving_on_].delivered, "a delivery tag is out of order");
    arriving_ = std::move(message);
  }
  void on_confirm(std::uint64_t tag, bool multiple) {
    const std::uint64_t before = std::exchange(channels_[arriving_on_].confirmed, tag);
    require(multiple ? tag > before : tag == before + 1, "a confirm is out of order");
  }

  std::map<std::uint16_t, Channel> channels_;
  std::optional<Message> arriving_;
  std::uint16_t arriving_on_ = 0;
  std::optional<std::uint64_t> body_bytes_;
  bool closed_ = false;
  bool reading_ = true;
};

}  // namespace waybill::sim
