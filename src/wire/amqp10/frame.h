#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/buffer.h"
#include "wire/amqp10/writer.h"

namespace waybill::amqp10 {

inline constexpr std::string_view kAmqpHeader{"AMQP\x00\x01\x00\x00", 8};
inline constexpr std::string_view kSaslHeader{"AMQP\x03\x01\x00\x00", 8};
inline constexpr std::string_view kTlsHeader{"AMQP\x02\x01\x00\x00", 8};

inline constexpr std::size_t kFrameHeaderBytes = 8;
/// Every peer has to take frames of this size.
inline constexpr std::uint32_t kFrameMaxMin = 512;

/// Whether a connection that begins so is, or may yet turn out to be, one of AMQP 1.0.
[[nodiscard]] inline bool may_be_header(std::string_view input) {
  const std::string_view start = input.substr(0, kAmqpHeader.size());
  return kSaslHeader.starts_with(start) || kAmqpHeader.starts_with(start) ||
         kTlsHeader.starts_with(start);
}

enum class FrameType : std::uint8_t { amqp = 0, sasl = 1 };

/// The size of the frame that `input` begins with, or 0 if there are too few bytes to tell.
[[nodiscard]] inline std::size_t frame_size(std::string_view input) {
  return input.size() < kFrameHeaderBytes ? 0 : amqp::load<std::uint32_t>(input.data());
}

/// A view of one frame, of at least `kFrameHeaderBytes`.
struct Frame {
  std::string_view bytes;

  [[nodiscard]] std::size_t body_offset() const {
    return 4 * std::size_t{amqp::load<std::uint8_t>(bytes.data() + 4)};
  }
  [[nodiscard]] bool is_sound() const {
    return body_offset() >= kFrameHeaderBytes && body_offset() <= bytes.size();
  }
  [[nodiscard]] FrameType type() const { return static_cast<FrameType>(bytes[5]); }
  [[nodiscard]] std::uint16_t channel() const {
    return amqp::load<std::uint16_t>(bytes.data() + 6);
  }
  /// Requires that it is sound. A heartbeat has none.
  [[nodiscard]] std::string_view body() const {
    return {bytes.data() + body_offset(), bytes.size() - body_offset()};
  }
};

inline void store_frame_header(char* at, std::size_t size, FrameType type, std::uint16_t channel) {
  amqp::store(at, static_cast<std::uint32_t>(size));
  at[4] = kFrameHeaderBytes / 4;
  at[5] = static_cast<char>(type);
  amqp::store(at + 6, channel);
}

/// `write_body` is called once, with a `Writer`.
void write_frame(Buffer& out, FrameType type, std::uint16_t channel, const auto& write_body) {
  const std::size_t start = out.size();
  (void)out.extend(kFrameHeaderBytes);
  Writer writer(out);
  write_body(writer);
  store_frame_header(out.data() + start, out.size() - start, type, channel);
}

inline void write_heartbeat(Buffer& out) {
  store_frame_header(out.extend(kFrameHeaderBytes), kFrameHeaderBytes, FrameType::amqp, 0);
}

}  // namespace waybill::amqp10
