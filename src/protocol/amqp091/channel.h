#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "protocol/amqp091/conversation.h"
#include "protocol/channel.h"

namespace waybill::protocol::amqp091 {

class OpenChannel;

/// A channel's frames, its opening and its closing.
class Channel final : public protocol::Channel {
 public:
  Channel(Conversation& conversation, std::uint16_t number);
  ~Channel() override;

  [[nodiscard]] Conversation& conversation() const { return conversation_; }
  [[nodiscard]] Parts parts() const override;

  /// Takes a frame. A publish may also take frames from `following`; returns how many bytes.
  [[nodiscard]] std::size_t receive(const amqp::Frame& frame, std::string_view following);

  template <typename Method>
  void send(const Method& method) {
    write_method(connection().output().frames(), number(), method);
  }
  /// Sends `method` once the store has committed `offset`. Until then nothing else is carried out.
  template <typename Method>
  void send_when_committed(store::Offset offset, const Method& method) {
    write_method(reply(), number(), method);
    await_commit(offset);
  }
  [[nodiscard]] Output::Framing body_framing() const;
  /// Closes the channel, or the connection if the code says so.
  [[gnu::noinline]] void close_with(const amqp::Error& error, amqp::MethodId method);

 private:
  [[nodiscard]] std::size_t handle_kept(std::string_view frames) override;
  [[nodiscard]] Progress release_parts(broker::Return how) override;
  void before_reply() override;

  /// Returns how many bytes of `following` it has taken.
  [[nodiscard]] std::size_t handle(const amqp::Frame& frame, std::string_view following);
  [[nodiscard, gnu::noinline]] Result<> handle_unopened(const amqp::Frame& frame);
  [[nodiscard]] Result<> on_open();
  [[gnu::noinline]] void on_close();

  Conversation& conversation_;
  WorkMeter& meter_;
  std::unique_ptr<OpenChannel> opened_;
};

}  // namespace waybill::protocol::amqp091
