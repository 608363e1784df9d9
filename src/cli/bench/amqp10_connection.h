#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "base/buffer.h"
#include "cli/bench/socket.h"
#include "wire/amqp10/performatives.h"

namespace waybill::bench {

/// An AMQP 1.0 connection with one session and no heartbeats. A close by the broker throws.
class Amqp10Connection {
 public:
  struct Frame {
    amqp10::Type type = amqp10::Type::unknown;
    amqp10::Value performative;
    std::string_view payload;

    [[nodiscard]] amqp10::Items fields() const {
      return performative.as_list().value_or(amqp10::Items());
    }
  };

  static constexpr std::uint32_t kWindow = INT32_MAX;

  /// Blocks until the session has begun.
  explicit Amqp10Connection(const Target& target);

  [[nodiscard]] Socket& socket() { return socket_; }
  /// Of what may be sent.
  [[nodiscard]] std::uint32_t frame_max() const { return frame_max_; }
  /// As the broker began the session.
  [[nodiscard]] std::uint32_t first_window() const { return first_window_; }
  [[nodiscard]] std::uint32_t first_transfer_id() const { return first_transfer_id_; }

  /// Appends a frame. `write_fields` is given a writer.
  static void write_frame(Buffer& out, amqp10::Type type, auto&& write_fields,
                          std::string_view payload = {}) {
    using amqp10::FrameType;
    const FrameType kind = type < amqp10::Type::sasl_init ? FrameType::amqp : FrameType::sasl;
    amqp10::write_frame(out, kind, 0, [&](amqp10::Writer& writer) {
      writer.fields(number_of(type), [&] { write_fields(writer); }).encoded(payload);
    });
  }
  /// Only queues the frame.
  void write(amqp10::Type type, auto&& write_fields) { write_frame(output_, type, write_fields); }
  /// Sends what fits of the queued frames, and returns whether that was all.
  bool flush();
  /// Blocks for a frame, whose views last until the next read. Other frames are dropped.
  Frame await(amqp10::Type type);

  /// Reads once without blocking, and passes on each frame.
  void receive(auto&& on_frame) {
    const bool open = socket_.receive(input_, kReadSize);
    for (Frame frame; take_frame(frame);) on_frame(frame);
    if (!open) throw std::runtime_error("the broker hung up");
  }

  void close();

 private:
  static constexpr std::uint32_t kFrameMax = 128U << 10U;
  static constexpr std::size_t kReadSize = 256U << 10U;

  /// False unless a whole one has been read.
  bool take_frame(Frame& frame) {
    if (input_.size() < amqp10::kFrameHeaderBytes) return false;
    const std::size_t size = amqp10::frame_size(input_.view());
    if (size < amqp10::kFrameHeaderBytes || size > kFrameMax) throw_bad_answer();
    if (input_.size() < size) return false;
    const amqp10::Frame whole{{input_.data(), size}};
    if (!whole.is_sound()) throw_bad_answer();
    input_.consume(size);
    amqp10::Reader reader(whole.body());
    const amqp10::Value body = reader.next();
    frame = {type_of(body), body, reader.rest()};
    if (frame.type >= amqp10::Type::detach && frame.type <= amqp10::Type::close) [[unlikely]] {
      reject_error(frame);
    }
    return true;
  }
  void exchange_headers(std::string_view header);
  void read_more();
  [[gnu::noinline]] static void reject_error(const Frame& frame);
  [[noreturn, gnu::noinline]] static void throw_bad_answer();

  Socket socket_;
  Buffer input_;
  Buffer output_;
  std::uint32_t frame_max_ = kFrameMax;
  std::uint32_t first_window_ = 0;
  std::uint32_t first_transfer_id_ = 0;
};

}  // namespace waybill::bench
