// A connection's frames, and when it reads them.

#include "server/connection.h"

#include <algorithm>

#include "broker/rights.h"
#include "server/channel.h"
#include "server/connections.h"

namespace waybill::server {
namespace {

/// Reading stops while this much waits in paused channels. While publishers are blocked, a
/// connection that also consumes may put off more, so that its acks still get through.
constexpr std::size_t kBacklogBytesMax = 64U << 10U;
constexpr std::size_t kBlockedBacklogBytesMax = 8U << 20U;

/// Reading also stops while a client leaves this much of its answers unread.
constexpr std::size_t kUnreadAnswerBytesMax = 16U << 20U;

constexpr std::uint32_t kHandshakeFrameBytesMax = 8U << 10U;

}  // namespace

tl::unexpected<amqp::Error> refuse_frame(const amqp::Frame& frame, std::string_view expected) {
  using enum amqp::FrameType;
  if (frame.type != method && frame.type != header && frame.type != body &&
      frame.type != heartbeat) {
    return fail(ReplyCode::frame_error, "unknown frame type {}", static_cast<int>(frame.type));
  }
  return fail(ReplyCode::unexpected_frame, "expected {}, got a frame of type {} on channel {}",
              expected, static_cast<int>(frame.type), frame.channel);
}

tl::unexpected<amqp::Error> refuse_method(amqp::MethodId method) {
  const auto name = amqp::method_name(method);
  if (!name.empty()) return fail(ReplyCode::command_invalid, "unexpected method '{}'", name);
  return fail(ReplyCode::frame_error, "unknown method {}.{}", amqp::class_of(method),
              method & 0xFFFFU);
}

Connection::Connection(Connections& registry, std::uint64_t id, Transport& transport,
                       net::Peer peer)
    : registry_(registry),
      id_(id),
      transport_(transport),
      peer_(std::move(peer)),
      info_{.frame_max = kHandshakeFrameBytesMax, .connected_at = registry.broker().now()},
      changes_(registry.broker()),
      give_up_at_(registry.now() + registry.limits().handshake_timeout) {
  wake_by(give_up_at_);
}

Connection::~Connection() { registry_.output_bytes -= counted_bytes_; }

std::string Connection::name() const {
  return fmt::format("{} -> {}", to_string(peer_.remote), to_string(peer_.local));
}

bool Connection::wants_input() const {
  if (input_ended_ || state_ == State::authenticating) return false;
  const auto backlog_max = blocked_ && consumers > 0 ? kBlockedBacklogBytesMax : kBacklogBytesMax;
  return backlog_bytes < backlog_max && output_.size() < delivered_bytes_ + kUnreadAnswerBytesMax;
}

void Connection::on_input(std::size_t new_bytes) {
  info_.bytes_received += new_bytes;
  last_received_ = registry_.now();
  if (state_ == State::greeting) greet();
  if (state_ != State::greeting) read_frames(input);
  if (state_ == State::draining || state_ == State::finished) input.clear();
  for (const auto number : waiting_channels_) {
    if (Channel* channel = find_channel(number)) channel->end_of_input();
  }
  sweep_channels();
  if (!wants_input()) (void)out();
}

Channel* Connection::find_channel(std::uint16_t number) {
  if (last_channel_ != nullptr && last_channel_->number() == number) return last_channel_;
  const auto found = channels_.find(number);
  return found == channels_.end() ? nullptr : last_channel_ = found->second.get();
}

bool Connection::takes_frames() const {
  return state_ != State::authenticating && state_ != State::draining && state_ != State::finished;
}

void Connection::read_frames(Buffer& from) {
  std::string_view rest = from.view();
  while (takes_frames()) {
    // Some clients take the limit to be that of the payload alone.
    const amqp::Split split = amqp::split_frame(rest, info_.frame_max + amqp::kFrameOverhead);
    if (split.status != amqp::SplitStatus::complete) {
      if (split.status != amqp::SplitStatus::need_more) on_bad_frame(split);
      break;
    }
    rest.remove_prefix(split.size);
    Channel* channel = state_ == State::running ? find_channel(split.frame.channel) : nullptr;
    if (channel != nullptr && !channel->ended()) [[likely]] {
      rest.remove_prefix(channel->receive(split.frame, rest));
    } else {
      on_frame(split.frame);
    }
  }
  from.consume(from.size() - rest.size());
}

void Connection::on_bad_frame(const amqp::Split& split) {
  const std::string problem =
      split.status == amqp::SplitStatus::bad_end
          ? "a frame does not end with 0xCE"
          : fmt::format("frame_too_large: {} bytes is over the frame_max of {}", split.size,
                        info_.frame_max);
  fail_with({ReplyCode::frame_error, problem}, 0);
  // Where the next frame starts is not known, so the client's close-ok cannot be read.
  finish();
}

/// For a frame that no open channel takes.
void Connection::on_frame(const amqp::Frame& frame) {
  const bool is_method = frame.type == amqp::FrameType::method;
  const amqp::MethodId method = is_method ? amqp::peek_method_id(frame.payload) : 0;
  if (state_ == State::closing) {
    if (frame.channel != 0) return;
    if (method == amqp::ConnectionClose::id) write_method(out(), 0, amqp::ConnectionCloseOk{});
    if (method == amqp::ConnectionClose::id || method == amqp::ConnectionCloseOk::id) finish();
    return;
  }
  const Result<> result = frame.channel == 0 ? on_own_frame(frame) : open_channel(frame);
  if (!result) fail_with(result.error(), method);
}

Result<> Connection::on_own_frame(const amqp::Frame& frame) {
  if (frame.type == amqp::FrameType::heartbeat) return {};
  if (frame.type != amqp::FrameType::method) return refuse_frame(frame, "method frame");
  const amqp::MethodId method = amqp::peek_method_id(frame.payload);
  if (method == amqp::ConnectionClose::id) {
    state_ = State::draining;
    closed_by_client_ = true;
    drain();
    return {};
  }
  if (state_ != State::running) return on_handshake(method, frame.payload);
  if (method == amqp::ConnectionUpdateSecret::id) {
    // A password is checked only at login, so there is nothing to renew.
    return amqp::decode<amqp::ConnectionUpdateSecret>(frame.payload).map([this](const auto&) {
      write_method(out(), 0, amqp::ConnectionUpdateSecretOk{});
    });
  }
  if (amqp::method_name(method).empty()) return refuse_method(method);
  return fail(ReplyCode::channel_error, "unexpected method in connection state running");
}

Result<> Connection::open_channel(const amqp::Frame& frame) {
  if (state_ != State::running) {
    return fail(ReplyCode::channel_error, "channel {} is used before connection.open",
                frame.channel);
  }
  if (frame.channel > info_.channel_max) {
    return fail(ReplyCode::not_allowed, "channel {} is over the negotiated channel_max ({})",
                frame.channel, info_.channel_max);
  }
  if (frame.type != amqp::FrameType::method) return refuse_frame(frame, "method frame");
  const amqp::MethodId method = amqp::peek_method_id(frame.payload);
  // Both sides may close a channel at once, and the answers then cross.
  if (method == amqp::ChannelCloseOk::id) return {};
  if (method != amqp::ChannelOpen::id) {
    return fail(ReplyCode::channel_error, "expected 'channel.open'");
  }
  last_channel_ = nullptr;
  channels_[frame.channel] = std::make_unique<Channel>(*this, frame.channel);
  write_method(out(), frame.channel, amqp::ChannelOpenOk{});
  return {};
}

/// Channels are destroyed only here, where none of them is at work.
void Connection::sweep_channels() {
  for (const auto number : std::exchange(ended_channels_, {})) {
    const Channel* channel = find_channel(number);
    if (channel == nullptr || !channel->ended()) continue;
    last_channel_ = nullptr;
    channels_.erase(number);
  }
}

void Connection::note_waiting(Channel& channel) {
  waiting_channels_.push_back(channel.number());
  enlist_waiting();
}

void Connection::enlist_waiting() {
  if (!std::exchange(waiting_, true)) registry_.note_waiting(*this);
}

void Connection::resume() {
  waiting_ = false;
  const bool wanted_input = wants_input();
  // Channels that still wait add themselves behind these.
  const auto count = std::ssize(waiting_channels_);
  for (std::ptrdiff_t at = 0; at < count; ++at) {
    if (Channel* channel = find_channel(waiting_channels_[at])) channel->resume();
    if (handed_on_.empty()) continue;
    Buffer frames = std::exchange(handed_on_, {});
    read_frames(frames);
  }
  waiting_channels_.erase(waiting_channels_.begin(), waiting_channels_.begin() + count);
  sweep_channels();
  if (state_ == State::draining) drain();
  if (wanted_input != wants_input()) {
    last_received_ = registry_.now();
    (void)out();
  }
}

[[gnu::noinline]] void Connection::set_blocked(bool blocked) {
  if (std::exchange(blocked_, blocked) == blocked || !can("connection.blocked")) return;
  if (state_ != State::running) return;
  if (blocked) {
    write_method(out(), 0, amqp::ConnectionBlocked{registry_.alarm()});
  } else {
    write_method(out(), 0, amqp::ConnectionUnblocked{});
  }
}

const access::User* Connection::user() {
  const access::Users& users = registry_.broker().users();
  if (std::exchange(users_version_, users.version()) != users.version()) {
    user_ = users.find(info_.user);
    grant_ = user_ != nullptr && vhost_ != nullptr ? user_->grant_in(vhost_->name()) : nullptr;
  }
  return user_;
}

[[gnu::noinline]] Result<> Connection::authorize(access::Access access, broker::Kind kind,
                                                 std::string_view name) {
  const access::Grant* grant = user() != nullptr ? grant_ : nullptr;
  return broker::check_access(*vhost_, info_.user, grant, access, kind, name);
}

}  // namespace waybill::server
