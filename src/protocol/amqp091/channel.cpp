#include "protocol/amqp091/channel.h"

#include "protocol/amqp091/open_channel.h"

namespace waybill::protocol::amqp091 {

Channel::Channel(Conversation& conversation, std::uint16_t number)
    : protocol::Channel(conversation.connection(), number),
      conversation_(conversation),
      meter_(connection().sessions().broker().meter()) {}

Channel::~Channel() = default;

Channel::Parts Channel::parts() const {
  const Consuming& consuming = opened_->consuming();
  return {opened_->publishing().link(), consuming.links(), opened_->transaction(),
          consuming.prefetch()};
}

std::size_t Channel::receive(const amqp::Frame& frame, std::string_view following) {
  if (!is_busy()) [[likely]] {
    const std::size_t taken = handle(frame, following);
    if (!is_retrying()) [[likely]] {
      return taken;
    }
    wake();
  }
  // The payload lies between the frame's header and its end byte.
  keep({frame.payload.data() - (amqp::kFrameOverhead - 1),
        frame.payload.size() + amqp::kFrameOverhead});
  return 0;
}

std::size_t Channel::handle(const amqp::Frame& frame, std::string_view following) {
  meter_.add(cost::kRow);
  const amqp::MethodId method =
      frame.type == amqp::FrameType::method ? amqp::peek_method_id(frame.payload) : 0;
  if (!is_open()) [[unlikely]] {
    if (const auto done = handle_unopened(frame); !done)
      conversation_.fail_with(done.error(), method);
    return 0;
  }
  Publishing& publishing = opened_->publishing();
  if (publishing.expects_content()) {
    if (const auto done = publishing.on_content(frame); !done) {
      close_with(done.error(), amqp::BasicPublish::kId);
    }
    return 0;
  }
  if (method == amqp::BasicPublish::kId && !opened_->has_returned()) {
    if (const auto taken = publishing.publish_whole(frame.payload, following)) return taken;
  } else if (method == amqp::ChannelClose::kId) {
    on_close();
    return 0;
  }
  const Result<> done = frame.type == amqp::FrameType::method
                            ? opened_->on_method(method, frame.payload)
                            : refuse_frame(frame, "method frame");
  if (!done) close_with(done.error(), method);
  return 0;
}

Result<> Channel::handle_unopened(const amqp::Frame& frame) {
  const bool is_method = frame.type == amqp::FrameType::method;
  const amqp::MethodId method = is_method ? amqp::peek_method_id(frame.payload) : 0;
  if (state() == State::closing) {
    if (method == amqp::ChannelClose::kId) send(amqp::ChannelCloseOk{});
    if (method == amqp::ChannelCloseOk::kId) end();
    return {};
  }
  if (method == amqp::ChannelOpen::kId) return on_open();
  end();
  if (!is_method) return refuse_frame(frame, "method frame");
  // Both sides may close a channel at once, and the answers then cross.
  if (method == amqp::ChannelCloseOk::kId) return {};
  return fail(ReplyCode::channel_error, "expected 'channel.open'");
}

Result<> Channel::on_open() {
  opened_.reset();
  // As on RabbitMQ, this closes the connection, since a channel that is not open cannot be closed.
  if (const auto opened = open(); !opened)
    return fail(ReplyCode::not_allowed, "{}", opened.error().text);
  opened_ = std::make_unique<OpenChannel>(*this);
  send(amqp::ChannelOpenOk{});
  return {};
}

void Channel::on_close() {
  if (!is_ready_to_close()) return;
  write_method(reply(), number(), amqp::ChannelCloseOk{});
  close_with_reply();
}

void Channel::close_with(const amqp::Error& error, amqp::MethodId method) {
  if (closes_connection(error.code)) return conversation_.fail_with(error, method);
  if (!is_open() || is_released()) return;
  write_method(reply(), number(), amqp::ChannelClose{error.code, error.reply_text(), method});
  fail_with_reply(error.reply_text());
}

std::size_t Channel::handle_kept(std::string_view frames) {
  const auto split = amqp::split_frame(frames, frames.size());
  return split.size + handle(split.frame, frames.substr(split.size));
}

Progress Channel::release_parts(broker::Return how) { return opened_->release(how); }

void Channel::before_reply() { opened_->publishing().link().tell_confirms(); }

Buffer& Channel::notices() {
  if (held_notices_) return *held_notices_;
  return wait() == Wait::commit ? reply() : connection().output().frames();
}

Output::Framing Channel::body_framing() const {
  const std::size_t frame_bytes =
      connection().output().body_frame_bytes(connection().info().frame_max);
  return {frame_bytes - amqp::kFrameOverhead,
          [number = number()](Buffer& out, std::size_t bytes, bool /*is_last*/) {
            return append_frame(out, amqp::FrameType::body, number, bytes);
          }};
}

}  // namespace waybill::protocol::amqp091
