#include "protocol/amqp10/conversation.h"

#include "protocol/amqp10/channel.h"

namespace waybill::protocol::amqp10 {
namespace {

/// Until the connection is open, which needs no reservation of memory.
constexpr std::size_t kOpeningFrameBytesMax = 8U << 10U;

}  // namespace

[[gnu::flatten]] bool Conversation::handle_frames(std::string_view& input) {
  using State = Connection::State;
  const WorkMeter& meter = connection_.sessions().broker().meter();
  const std::size_t frame_max = connection_.sessions().limits().frame_bytes_max;
  for (bool first = true; !input.empty(); first = false) {
    const State state = connection_.state();
    if (state == State::draining || state == State::finished) break;
    if (connection_.entrance().is_checking()) return false;
    if (input.size() < wire::kFrameHeaderBytes) return true;
    if (handshake_.awaits_header()) [[unlikely]] {
      handshake_.on_header(input.substr(0, wire::kAmqpHeader.size()));
      input.remove_prefix(wire::kAmqpHeader.size());
      continue;
    }
    const std::size_t size = wire::frame_size(input);
    const std::size_t size_max = state == State::opening ? kOpeningFrameBytesMax : frame_max;
    if (size < wire::kFrameHeaderBytes || size > size_max) [[unlikely]] {
      on_bad_size(size, size_max);
      break;
    }
    if (size > input.size()) return true;
    if (!first && meter.slice_is_used()) return false;
    const wire::Frame frame{input.substr(0, size)};
    const bool is_usual = state == State::running && frame.is_sound() &&
                          frame.type() == wire::FrameType::amqp &&
                          frame.channel() <= connection_.info().channel_max;
    const Body body = is_usual ? Body::of(frame) : Body();
    if (body.type >= wire::Type::begin && body.type <= wire::Type::end) [[likely]] {
      if (!connection_.channels().at<Channel>(frame.channel(), *this).receive(frame, body))
        return false;
    } else {
      on_own_frame(frame);
    }
    input.remove_prefix(size);
  }
  input = {};
  return true;
}

void Conversation::on_bad_size(std::size_t size, std::size_t size_max) {
  fail_with(fail(Scope::connection, condition::kFramingError,
                 "a frame's size of {} bytes is not from {} to {}", size, wire::kFrameHeaderBytes,
                 size_max)
                .value());
  // Where the next frame starts is not known, so the client's close cannot be read.
  connection_.finish();
}

void Conversation::on_own_frame(wire::Frame frame) {
  connection_.sessions().broker().meter().add(cost::kMessage);
  if (!frame.is_sound()) {
    return fail_with(
        {Scope::connection, condition::kFramingError, "a frame's data offset lies outside it"});
  }
  if (frame.body().empty()) return;
  if (const auto done = on_own_body(frame, wire::Reader(frame.body()).next()); !done)
    fail_with(done.error());
}

Result<> Conversation::on_own_body(wire::Frame frame, const wire::Value& body) {
  const wire::Type type = type_of(body);
  if (connection_.state() == Connection::State::opening) {
    return handshake_.on_frame(frame.type(), body).map([this] {
      if (connection_.state() == Connection::State::running) watch_token();
    });
  }
  if (connection_.state() == Connection::State::closing) {
    if (type == wire::Type::close) connection_.finish();
    return {};
  }
  if (frame.type() != wire::FrameType::amqp) {
    return fail(Scope::connection, condition::kFramingError, "unexpected frame type {}",
                static_cast<int>(frame.type()));
  }
  if (type == wire::Type::close) {
    connection_.start_draining();
    return {};
  }
  if (frame.channel() > connection_.info().channel_max) {
    return fail(Scope::connection, condition::kFramingError, "channel {} is over channel-max ({})",
                frame.channel(), connection_.info().channel_max);
  }
  if (type == wire::Type::open)
    return fail(Scope::connection, condition::kIllegalState, "second open");
  return fail(Scope::connection, condition::kDecodeError, "a frame's body is not a performative");
}

void Conversation::watch_token() {
  token_expiry_.unlink();
  if (const access::Token* token = connection_.session().rights().token()) {
    connection_.sessions().call_by(token_expiry_, token->expires_at);
  }
}

void Conversation::renew_token(std::string_view token) {
  connection_.entrance().renew(token, [this](bool accepted) {
    if (!accepted) {
      return fail_with({Scope::connection, condition::kUnauthorized,
                        "the new token was refused; for details see the broker's log"});
    }
    watch_token();
    connection_.sessions().ask_for_turn();
  });
}

void Conversation::send_close(const wire::Condition& error) {
  write_performative(connection_.output().frames(), 0, wire::Ending{wire::Type::close, error});
}

void Conversation::close_with(const Error& error, broker::Return how) {
  if (!handshake_.speaks_amqp()) return connection_.finish();
  if (connection_.start_closing(how)) send_close(error.on_wire());
}

void Conversation::close_for(Closure closure, std::string_view reason, broker::Return how) {
  close_with(
      closure == Closure::forced
          ? fail(Scope::connection, condition::kConnectionForced, "Connection forced: {}", reason)
                .value()
          : error_of(Scope::connection, condition::kResourceLimitExceeded, reason),
      how);
}

void Conversation::fail_with(const Error& error) {
  connection_.log_fault(error.text);
  close_with(error, broker::Return::lost);
}

}  // namespace waybill::protocol::amqp10
