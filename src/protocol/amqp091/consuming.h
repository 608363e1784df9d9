#pragma once

#include <cstdint>

#include "protocol/amqp091/declaring.h"
#include "session/consumer_links.h"

namespace waybill::protocol::amqp091 {

/// A channel's consumers, the frames of its deliveries, and the answers to them.
class Consuming final : public session::DeliverySink {
 public:
  Consuming(Channel& channel, const Declaring& declaring);

  [[nodiscard]] session::ConsumerLinks& links() { return links_; }
  [[nodiscard]] const session::ConsumerLinks& links() const { return links_; }
  /// What each later consumer gets.
  [[nodiscard]] std::uint32_t prefetch() const { return prefetch_; }

  [[nodiscard]] Result<> on(const amqp::BasicQos& method);
  [[nodiscard]] Result<> on(const amqp::BasicConsume& method);
  [[nodiscard]] Result<> on(const amqp::BasicCancel& method);
  [[nodiscard]] static Result<> on(const amqp::BasicCancelOk& /*method*/) { return {}; }
  [[nodiscard]] Result<> on(const amqp::BasicGet& method);
  [[nodiscard]] Result<> on(const amqp::BasicAck& method);
  [[nodiscard]] Result<> on(const amqp::BasicNack& method);
  [[nodiscard]] Result<> on(const amqp::BasicReject& method);
  [[nodiscard]] Result<> on(const amqp::BasicRecover& method);
  [[nodiscard]] Result<> on(const amqp::BasicRecoverAsync& method);

  [[nodiscard]] bool is_held_up() const override { return channel_.is_held_up(); }
  [[nodiscard]] bool has_room() override;
  [[nodiscard]] bool has_room_for_reply() override { return output_.has_room_for_reply(); }
  [[nodiscard]] bool takes_whole(std::size_t body_bytes) override {
    return output_.affords(body_bytes);
  }
  void deliver(session::ConsumerLink& link, std::uint64_t tag, const broker::Message& message,
               bool redelivered) override;
  void on_cancelled(const session::ConsumerLink& link) override;
  void on_timeout(std::chrono::milliseconds timeout) override;

 private:
  void on_room();
  [[nodiscard]] Result<> check_stream_consumer(std::string_view queue, bool no_ack) const;
  [[gnu::noinline]] void deliver_large(session::ConsumerLink& link, const broker::Message& message);
  [[nodiscard]] Result<> answer(std::uint64_t tag, bool multiple, session::Answer how);
  /// False if it has to be tried again.
  [[nodiscard]] Result<bool> recover(bool requeue);

  Channel& channel_;
  Output& output_;
  const Declaring& declaring_;
  std::uint32_t frame_max_;
  std::uint32_t prefetch_ = 0;
  bool has_own_prefetch_ = false;  ///< Asked for, though it may be taken as one for the channel.
  std::uint64_t last_delivery_ = 0;
  bool has_recovered_ = false;  ///< And its answer waits for the returns.
  Output::RoomWait room_wait_{[this] { on_room(); }};
  session::ConsumerLinks links_;
};

/// Writes a message's header and body frames.
inline void write_message(Buffer& out, std::uint16_t channel, std::string_view properties,
                          std::string_view body, std::size_t frame_max) {
  if (body.size() > frame_max) out.reserve(body.size() + (body.size() / 256) + (2 * frame_max));
  amqp::write_content(out, channel, properties, body, frame_max);
}

}  // namespace waybill::protocol::amqp091
