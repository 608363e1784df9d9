#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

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
  /// Sends what the client has not asked for, but not ahead of a reply that it waits for.
  template <typename Method>
  void notify(const Method& method) {
    write_method(notices(), number(), method);
  }
  /// Carries out `request`, and puts what it makes the channel `notify` behind its reply.
  template <typename Request>
  [[nodiscard]] Result<> reply_first(const Request& request) {
    held_notices_.emplace();
    Result<> done = request();
    const Buffer held = *std::exchange(held_notices_, std::nullopt);
    notices().append(held.view());
    return done;
  }
  [[nodiscard]] Output::Framing body_framing() const;
  /// Closes the channel, or the connection if the code says so.
  [[gnu::noinline]] void close_with(const amqp::Error& error, amqp::MethodId method);

 private:
  [[nodiscard]] std::size_t handle_kept(std::string_view frames) override;
  [[nodiscard]] Progress release_parts(broker::Return how) override;
  void before_reply() override;
  [[nodiscard]] Buffer& notices();

  /// Returns how many bytes of `following` it has taken.
  [[nodiscard]] std::size_t handle(const amqp::Frame& frame, std::string_view following);
  [[nodiscard, gnu::noinline]] Result<> handle_unopened(const amqp::Frame& frame);
  [[nodiscard]] Result<> on_open();
  [[gnu::noinline]] void on_close();

  Conversation& conversation_;
  WorkMeter& meter_;
  std::unique_ptr<OpenChannel> opened_;
  std::optional<Buffer> held_notices_;  ///< Only within `reply_first`.
};

}  // namespace waybill::protocol::amqp091
