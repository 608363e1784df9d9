#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "base/buffer.h"
#include "cli/bench/socket.h"
#include "wire/amqp091/methods.h"

namespace waybill::bench {

inline constexpr std::uint16_t kOnlyChannel = 1;

template <typename T>
T or_throw(amqp::Result<T>&& result) {
  if (!result) [[unlikely]] {
    throw std::runtime_error("the broker sent a bad frame: " + result.error().text);
  }
  return *result;
}

/// An AMQP connection with one open channel and no heartbeats. A close by the broker throws.
class Connection {
 public:
  /// Blocks until the channel is open.
  explicit Connection(const Target& target);

  [[nodiscard]] Socket& socket() { return socket_; }
  [[nodiscard]] std::uint32_t frame_max() const { return frame_max_; }

  /// Only queues the method.
  template <typename Method>
  void write(const Method& method) {
    amqp::write_method(output_, channel_of(Method::kId), method);
  }

  /// Only queues the message, for the default exchange. The properties are encoded.
  void publish(std::string_view queue, std::string_view properties, std::string_view body);

  /// Sends what fits of the queued methods, and returns whether that was all.
  bool flush();

  /// Blocks for the reply, whose views last until the next read. Other frames are dropped.
  template <typename Reply, typename Method>
  Reply call(const Method& method) {
    write(method);
    return await<Reply>();
  }

  /// Reads once without blocking, and passes on each frame of the channel.
  void receive(auto&& on_frame) {
    const bool open = socket_.receive(input_, kReadSize);
    take_frames([&](const amqp::Frame& frame) {
      if (frame.channel == kOnlyChannel) [[likely]] {
        on_frame(frame);
      } else {
        reject_close(frame.payload);
      }
      return true;
    });
    if (!open) {
      throw_hung_up();
    }
  }

  /// Throws the broker's reason if the payload is a method that closes the connection or channel.
  static void reject_close(std::string_view payload);

  void close() { call<amqp::ConnectionCloseOk>(amqp::ConnectionClose{}); }

 private:
  static constexpr std::size_t kReadSize = 256U << 10U;

  static constexpr std::uint16_t channel_of(amqp::MethodId id) {
    return amqp::class_of(id) == amqp::class_of(amqp::ConnectionOpen::kId) ? 0 : kOnlyChannel;
  }

  /// Passes on the whole frames that have been read, for as long as `wants_more` returns true.
  void take_frames(auto&& wants_more) {
    std::string_view rest = input_.view();
    for (bool more = true; more;) {
      const amqp::Split split = amqp::split_frame(rest, frame_max_);
      if (split.status == amqp::SplitStatus::need_more) {
        break;
      }
      if (split.status != amqp::SplitStatus::complete) [[unlikely]] {
        throw std::runtime_error("the answer is not AMQP 0-9-1; check the broker's URL");
      }
      rest.remove_prefix(split.size);
      more = wants_more(split.frame);
    }
    input_.consume(input_.size() - rest.size());
  }

  template <typename Reply>
  Reply await() {
    return or_throw(amqp::decode<Reply>(await_payload(Reply::kId)));
  }
  std::string_view await_payload(amqp::MethodId id);
  [[noreturn]] static void throw_hung_up();

  Socket socket_;
  Buffer input_;
  Buffer output_;
  std::uint32_t frame_max_ = 128U << 10U;
};

}  // namespace waybill::bench
