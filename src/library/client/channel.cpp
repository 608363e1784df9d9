#include "library/client/channel.h"

#include <fmt/core.h>

#include "library/client/session.h"

namespace waybill::client {
namespace {

// Memory is set aside on the broker's word only up to its default limit on a message.
constexpr std::uint64_t kBodyReserveMax = 128 << 20;

}  // namespace

Buffer& Channel::out() { return session_.socket()->out(); }

Time Channel::turn(Time now, bool may_open) {
  const Time next = work(now);
  if (retired_) {
    close();
  } else if (state_ == State::shut && may_open) {
    if (now < reopen_at_) {
      return std::min(next, reopen_at_);
    }
    open(now);
    return state_ == State::shut ? now : next;
  }
  return next;
}

void Channel::open(Time now) {
  if (const std::size_t limit = session_.socket()->channel_max(); number_ > limit) {
    reopen_at_ = after(now, session_.options().reconnect_wait_max);
    on_close({.code = static_cast<int>(amqp::ReplyCode::not_allowed),
              .reason = fmt::format("the broker allows only {} channels a connection", limit)});
    return;
  }
  state_ = State::opening;
  send(amqp::ChannelOpen{});
}

void Channel::close() {
  if (state_ == State::open) {
    state_ = State::closing;
    send(amqp::ChannelClose{});
  }
}

void Channel::on_loss(const Closure& closure) {
  reopen_at_ = {};
  if (std::exchange(state_, State::shut) != State::shut) {
    on_close(closure);
  }
}

void Channel::expect_content(std::string_view exchange, std::string_view routing_key) {
  content_.exchange = exchange;
  content_.routing_key = routing_key;
}

void Channel::on_frame(const amqp::Frame& frame) {
  if (frame.type == amqp::FrameType::method) {
    on_method_frame(frame.payload);
  } else if (is_open()) {
    on_content_frame(frame);
  }
}

void Channel::on_method_frame(std::string_view payload) {
  const amqp::MethodId id = amqp::peek_method_id(payload);
  if (id == amqp::ChannelClose::kId) {
    const auto close = expect(amqp::decode<amqp::ChannelClose>(payload));
    send(amqp::ChannelCloseOk{});
    // When both sides close at once, the broker's answer to this side's close is still to come.
    if (state_ != State::closing) {
      on_loss(
          {static_cast<int>(close.reply_code), std::string(close.reply_text), close.failed_method});
    }
  } else if (id == amqp::ChannelCloseOk::kId && state_ == State::closing) {
    on_loss({.reason = "the channel was closed"});
  } else if (id == amqp::ChannelOpenOk::kId && state_ == State::opening) {
    state_ = State::open;
    on_open();
  } else if (is_open()) {
    on_method(id, payload);
  }
}

void Channel::on_content_frame(const amqp::Frame& frame) {
  if (frame.type == amqp::FrameType::header) {
    const amqp::ContentHeader header = expect(amqp::decode_content_header(frame.payload));
    body_size_ = header.body_size;
    content_.properties = header.properties;
    content_.body.clear();
    content_.body.reserve(std::min(body_size_, kBodyReserveMax));
  } else {
    content_.body += frame.payload;
  }
  if (content_.body.size() >= body_size_) {
    on_content(content_);
  }
}

}  // namespace waybill::client
