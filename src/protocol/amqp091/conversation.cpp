#include "protocol/amqp091/conversation.h"

#include <limits>

#include "protocol/amqp091/channel.h"

namespace waybill::protocol::amqp091 {
namespace {

using State = Connection::State;

amqp::Error error_of_bad_frame(const amqp::Split& split, std::uint32_t frame_max) {
  if (split.status == amqp::SplitStatus::bad_end) {
    return {ReplyCode::frame_error, "a frame does not end with 0xCE"};
  }
  return {
      ReplyCode::frame_error,
      fmt::format("frame_too_large: {} bytes is over the frame_max of {}", split.size, frame_max)};
}

amqp::Error error_of_bad_channel(std::uint16_t number, bool is_open, std::uint16_t channel_max) {
  if (!is_open) {
    return {ReplyCode::channel_error,
            fmt::format("channel {} is used before connection.open", number)};
  }
  return {ReplyCode::not_allowed,
          fmt::format("channel {} is over the negotiated channel_max ({})", number, channel_max)};
}

}  // namespace

bool Conversation::handle_frames(std::string_view& input) {
  const WorkMeter& meter = connection_.sessions().broker().meter();
  const std::size_t size = input.size();
  std::string_view rest = input;
  if (handshake_.awaits_header() && connection_.state() == State::opening) {
    rest.remove_prefix(handshake_.on_header(rest));
  }
  // What follows connection.update-secret has the new token's rights.
  const auto awaits_token = [this] {
    return connection_.state() == State::running && connection_.entrance().is_checking();
  };
  if (awaits_token()) return input.empty();
  bool all_handled = true;
  while (!rest.empty()) {
    if (connection_.state() != State::running) [[unlikely]] {
      if (connection_.state() == State::draining || connection_.state() == State::finished)
        rest = {};
      all_handled = rest.empty() || !connection_.entrance().is_checking();
      if (rest.empty() || !all_handled || handshake_.awaits_header()) break;
    }
    // Some clients take the limit to be that of the payload alone.
    const amqp::Split split = amqp::split_frame(rest, info_.frame_max + amqp::kFrameOverhead);
    if (split.status == amqp::SplitStatus::need_more) break;
    if (meter.slice_is_used() && rest.size() < size) {
      all_handled = false;
      break;
    }
    const std::uint16_t number = split.frame.channel;
    rest.remove_prefix(std::min(split.size, rest.size()));
    if (split.status == amqp::SplitStatus::complete && connection_.state() == State::running &&
        number != 0 && number <= info_.channel_max) [[likely]] {
      rest.remove_prefix(
          connection_.channels().at<Channel>(number, *this).receive(split.frame, rest));
    } else {
      on_other_frame(split);
      all_handled = rest.empty() || !awaits_token();
      if (!all_handled) break;
    }
  }
  input = rest;
  return all_handled;
}

void Conversation::on_other_frame(const amqp::Split& split) {
  connection_.sessions().broker().meter().add(cost::kMessage);
  if (split.status != amqp::SplitStatus::complete) {
    fail_with(error_of_bad_frame(split, info_.frame_max), 0);
    // Where the next frame starts is not known, so the client's close-ok cannot be read.
    return connection_.finish();
  }
  const amqp::Frame& frame = split.frame;
  const bool is_method = frame.type == amqp::FrameType::method;
  const amqp::MethodId method = is_method ? amqp::peek_method_id(frame.payload) : 0;
  if (connection_.state() == State::closing) {
    if (frame.channel != 0) return;
    if (method == amqp::ConnectionClose::kId) send(amqp::ConnectionCloseOk{});
    if (method == amqp::ConnectionClose::kId || method == amqp::ConnectionCloseOk::kId)
      connection_.finish();
  } else if (frame.channel != 0) {
    fail_with(error_of_bad_channel(frame.channel, connection_.state() == State::running,
                                   info_.channel_max),
              method);
  } else if (frame.type != amqp::FrameType::heartbeat) {
    const Result<> result =
        is_method ? on_own_method(method, frame.payload) : refuse_frame(frame, "method frame");
    if (!result) fail_with(result.error(), method);
  }
}

Result<> Conversation::on_own_method(amqp::MethodId method, std::string_view payload) {
  if (method == amqp::ConnectionClose::kId) {
    connection_.start_draining();
    return {};
  }
  if (connection_.state() != State::running) return handshake_.on_method(method, payload);
  if (method == amqp::ConnectionUpdateSecret::kId) {
    return amqp::decode<amqp::ConnectionUpdateSecret>(payload).map(
        [this](const auto& update) { handshake_.renew(update.new_secret); });
  }
  if (amqp::method_name(method).empty()) return refuse_method(method);
  return fail(ReplyCode::channel_error, "unexpected method in connection state running");
}

std::size_t Conversation::frame_size(std::string_view input) const {
  if (input.size() < amqp::kFrameOverhead) return 0;
  return amqp::split_frame(input, std::numeric_limits<std::size_t>::max()).size;
}

void Conversation::on_blocked(bool blocked) {
  if (!info_.can("connection.blocked")) return;
  blocked ? send(amqp::ConnectionBlocked{connection_.sessions().alarm()})
          : send(amqp::ConnectionUnblocked{});
}

void Conversation::close_for(Closure closure, std::string_view reason, broker::Return how) {
  const ReplyCode code =
      closure == Closure::forced ? ReplyCode::connection_forced : ReplyCode::resource_error;
  close_with({code, std::string(reason)}, 0, how);
}

void Conversation::close_with(const amqp::Error& error, amqp::MethodId method, broker::Return how) {
  if (handshake_.awaits_header()) return connection_.finish();
  if (connection_.start_closing(how))
    send(amqp::ConnectionClose{error.code, error.reply_text(), method});
}

void Conversation::fail_with(const amqp::Error& error, amqp::MethodId method) {
  connection_.log_fault(error.reply_text());
  close_with(error, method, broker::Return::lost);
}

}  // namespace waybill::protocol::amqp091
