#pragma once

#include "links/ends/client_handshake.h"
#include "links/ends/client_socket.h"
#include "links/ends/command_channel.h"
#include "wire/amqp091/properties.h"

namespace waybill::links {

/// Another broker, through an AMQP 0-9-1 connection. Messages use its first channel.
class RemoteEnd final : public End {
 public:
  RemoteEnd(const Environment& environment, const Address& address, std::string_view name,
            Listener& listener);

  [[nodiscard]] Progress receive() override;
  [[nodiscard]] Progress flush() override;
  void subscribe(const Subscription& subscription) override;
  void unsubscribe() override;
  void ack(std::uint64_t tag, bool multiple) override;
  void enable_confirms() override;
  [[nodiscard]] Progress publish(Message& message, bool mandatory) override;
  [[nodiscard]] bool is_mid_publish() const override { return body_sent_.has_value(); }
  void close() override;

 private:
  static constexpr std::uint16_t kChannel = 1;

  /// A delivery or a return, between its first frame and its last.
  struct Content {
    enum class Part : std::uint8_t { none, header, body } next = Part::none;
    bool is_return = false;
    bool redelivered = false;
    std::uint64_t tag = 0;
    std::uint64_t body_bytes = 0;
    std::uint64_t missing = 0;
    std::string exchange;
    std::string routing_key;
    std::string properties;  ///< Of a return.
  };

  template <typename Method>
  void send(const Method& method) {
    write_method(socket_.output(), kChannel, method);
  }
  /// Fails the end if it cannot be decoded.
  template <typename Method, typename Handle>
  void with(std::string_view payload, const Handle& handle);

  /// `waiting` if it has stopped at a delivery for which the listener has no room.
  [[nodiscard]] Progress handle_frames();
  void on_frame(const amqp::Frame& frame);
  void on_connection_method(amqp::MethodId method, std::string_view payload);
  void on_channel_method(amqp::MethodId method, std::string_view payload);
  void on_content_header(std::string_view payload);
  void on_content_body(std::string_view piece);

  session::Sessions& sessions_;
  WorkMeter& meter_;
  ClientSocket socket_;
  ClientHandshake handshake_;
  CommandChannel commands_{steps_, found_, socket_.output()};
  session::Deadline handshake_deadline_;
  Content content_;
  amqp::Properties parsed_;
  std::string consumer_tag_;
  std::optional<std::size_t> body_sent_;  ///< Of a publish that is under way.
  bool is_backed_up_ = false;             ///< A delivery waits for the listener to have room.
  bool output_was_full_ = false;
  bool is_closing_ = false;
};

}  // namespace waybill::links
