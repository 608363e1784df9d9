#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "base/buffer.h"
#include "cli/bench/socket.h"
#include "wire/amqp10/writer.h"

namespace waybill::bench {

/// An AMQP 1.0 connection with one session and no heartbeats. A close by the broker throws.
class Amqp10Connection {
 public:
  enum Performative : std::uint8_t {
    kOpen = 0x10,
    kBegin,
    kAttach,
    kFlow,
    kTransfer,
    kDisposition,
    kDetach,
    kEnd,
    kClose,
    kSaslInit = 0x41,
    kSaslOutcome = 0x44,
  };
  struct Frame {
    std::uint8_t performative = 0;
    amqp10::Items fields;
    std::string_view payload;
  };

  static constexpr std::uint8_t kAccepted = 0x24;
  static constexpr std::uint8_t kReleased = 0x26;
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
  static void write_frame(Buffer& out, Performative performative, auto&& write_fields,
                          std::string_view payload = {}) {
    const std::size_t start = out.size();
    out.append({performative < kSaslInit ? "\0\0\0\0\2\0\0\0" : "\0\0\0\0\2\1\0\0", kHeaderBytes});
    amqp10::Writer writer(out);
    writer.fields(performative, [&] { write_fields(writer); });
    out.append(payload);
    amqp::store(out.data() + start, static_cast<std::uint32_t>(out.size() - start));
  }
  /// Only queues the frame.
  void write(Performative performative, auto&& write_fields) {
    write_frame(output_, performative, write_fields);
  }
  /// Sends what fits of the queued frames, and returns whether that was all.
  bool flush();
  /// Blocks for a frame, whose views last until the next read. Other frames are dropped.
  Frame await(Performative performative);

  /// Reads once without blocking, and passes on each frame.
  void receive(auto&& on_frame) {
    const bool open = socket_.receive(input_, kReadSize);
    for (Frame frame; take_frame(frame);) on_frame(frame);
    if (!open) throw std::runtime_error("the broker hung up");
  }

  void close();

 private:
  static constexpr std::size_t kHeaderBytes = 8;
  static constexpr std::uint32_t kFrameMax = 128U << 10U;
  static constexpr std::size_t kReadSize = 256U << 10U;

  /// False unless a whole one has been read.
  bool take_frame(Frame& frame) {
    if (input_.size() < kHeaderBytes) return false;
    const auto size = amqp::load<std::uint32_t>(input_.data());
    const std::size_t offset = 4 * std::size_t{static_cast<std::uint8_t>(input_.data()[4])};
    if (size > kFrameMax || offset < kHeaderBytes || offset > size) [[unlikely]] {
      throw_bad_answer();
    }
    if (input_.size() < size) return false;
    amqp10::Reader reader({input_.data() + offset, size - offset});
    input_.consume(size);
    const amqp10::Value body = reader.next();
    frame = {static_cast<std::uint8_t>(body.is_described() ? body.prefix.back() : 0),
             body.as_list().value_or(amqp10::Items()), reader.rest()};
    if (frame.performative >= kDetach && frame.performative <= kClose) [[unlikely]] {
      reject_error(frame);
    }
    return true;
  }
  void exchange_headers(std::string_view header);
  void read_more();
  static void reject_error(Frame frame);
  [[noreturn]] static void throw_bad_answer();

  Socket socket_;
  Buffer input_;
  Buffer output_;
  std::uint32_t frame_max_ = kFrameMax;
  std::uint32_t first_window_ = 0;
  std::uint32_t first_transfer_id_ = 0;
};

}  // namespace waybill::bench
