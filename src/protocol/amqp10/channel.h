#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "protocol/amqp10/conversation.h"
#include "protocol/channel.h"

namespace waybill::protocol::amqp10 {

class Links;

/// What a frame carries.
struct Body {
  wire::Type type = wire::Type::unknown;
  wire::Value performative;
  std::string_view payload;

  [[nodiscard, gnu::always_inline]] static Body of(wire::Frame frame) {
    wire::Reader reader(frame.body());
    const wire::Value performative = reader.next();
    return {type_of(performative), performative, reader.rest()};
  }
};

/// The order of a session's frames, its `begin` and its `end`. The broker answers on the channel
/// that the client uses.
class Channel final : public protocol::Channel {
 public:
  Channel(Conversation& conversation, std::uint16_t number);
  ~Channel() override;

  [[nodiscard]] Conversation& conversation() const { return conversation_; }
  [[nodiscard]] Parts parts() const override;
  /// Requires that it is open.
  [[nodiscard]] const Links& links() const { return *links_; }

  /// False if it has stopped to let others run, and has to be given the same frame again.
  [[nodiscard]] bool receive(wire::Frame frame, const Body& body);

  /// Calls `then` once the store has committed `offset`. Until then nothing else is carried out.
  void when_committed(store::Offset offset, std::function<void()> then);
  /// Ends the session, or the connection if that is the error's scope.
  [[gnu::noinline]] void fail_with(const Error& error);

 private:
  [[nodiscard]] std::size_t handle_kept(std::string_view frames) override;
  [[nodiscard]] Progress release_parts(broker::Return how) override;
  void before_reply() override;

  void handle(const Body& body);
  [[nodiscard, gnu::noinline]] Result<> handle_unopened(const Body& body);
  [[nodiscard]] Result<> on(const wire::Begin& begin);
  [[gnu::noinline]] void on_end();
  [[nodiscard, gnu::noinline]] bool receive_while_busy(wire::Frame frame, const Body& body);
  [[nodiscard]] bool may_overtake(const Body& body) const;
  void put_aside(wire::Frame frame, const Body& body);
  [[nodiscard]] std::uint32_t& kept_like(const Body& body) {
    return body.type == wire::Type::transfer ? kept_transfers_ : kept_others_;
  }

  Conversation& conversation_;
  std::unique_ptr<Links> links_;
  std::function<void()> on_committed_;
  std::uint32_t kept_transfers_ = 0;
  std::uint32_t kept_others_ = 0;
};

}  // namespace waybill::protocol::amqp10
