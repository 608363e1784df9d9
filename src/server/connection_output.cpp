// What a connection sends, and how much of it may wait in memory.

#include <algorithm>

#include "server/channel.h"
#include "server/connection.h"
#include "server/connections.h"

namespace waybill::server {
namespace {

/// How much of a streamed body one call may send, so that a turn stays short.
constexpr std::size_t kStreamedBytesPerSend = 1U << 20U;

}  // namespace

[[gnu::noinline]] void Connection::begin_output() {
  changed_ = true;
  registry_.note_changed(*this);
  if (output_.capacity() == 0) output_ = registry_.take_buffer();
}

void Connection::count_output() {
  const std::size_t bytes = output_.capacity();
  registry_.output_bytes += bytes - std::exchange(counted_bytes_, bytes);
}

[[gnu::noinline]] void Connection::send_body(std::uint16_t channel,
                                             std::unique_ptr<store::BodyStream> body) {
  streaming_ =
      std::make_unique<Streaming>(Streaming{channel, std::move(body), std::exchange(out(), {})});
  high_water_ = 0;
}

void Connection::transmit(Buffer& bytes) {
  const auto before = bytes.size();
  if (before == 0) return;
  transport_.send(bytes);
  info_.bytes_sent += before - bytes.size();
  last_sent_ = registry_.now();
  if (bytes.size() < before) last_progress_ = last_sent_;
}

void Connection::send_streaming() {
  auto& [channel, body, frames] = *streaming_;
  const auto piece_max =
      std::min<std::size_t>(info_.frame_max, registry_.output_share()) - amqp::kFrameOverhead;
  for (std::size_t sent = 0; sent < kStreamedBytesPerSend; sent += piece_max) {
    transmit(frames);
    if (!frames.empty()) return;
    const auto piece = std::min<std::size_t>(body->bytes_left(), piece_max);
    if (piece == 0) return streaming_.reset();
    if (!body->read({append_frame(frames, amqp::FrameType::body, channel, piece), piece})) {
      if (body->failed() && !std::exchange(expired_, true)) (void)out();
      return frames.clear();
    }
  }
}

void Connection::send() {
  if (streaming_) send_streaming();
  if (!streaming_) transmit(output_);
  clogged_ = streaming_ || !output_.empty();
  high_water_ = streaming_ ? 0 : registry_.output_share();
  delivered_bytes_ = std::min(delivered_bytes_, output_.size());
}

[[gnu::noinline]] bool Connection::make_room(Channel& channel) {
  if (!clogged_) {
    send();
    if (output_.size() < high_water_) return true;
  }
  if (!std::exchange(channel.lacks_room, true)) channels_without_room_.push_back(channel.number());
  return false;
}

bool Connection::flush() {
  changed_ = false;
  send();
  if (output_.empty() && output_.capacity() > 0)
    registry_.return_buffer(std::exchange(output_, {}));
  count_output();
  if (output_.size() < high_water_ && !channels_without_room_.empty()) {
    // The first has had its share, so it goes last.
    std::ranges::rotate(channels_without_room_, channels_without_room_.begin() + 1);
    for (const auto number : std::exchange(channels_without_room_, {})) {
      if (Channel* channel = find_channel(number)) channel->on_room();
    }
  }
  return clogged_;
}

}  // namespace waybill::server
