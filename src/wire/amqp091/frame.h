#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/buffer.h"
#include "wire/amqp091/error.h"
#include "wire/amqp091/wire.h"

/// A frame is: type (1 byte), channel (2), payload size (4), payload, 0xCE.
/// Every `frame_max` here counts all of that, and is at least `kFrameMaxMin`, never 0.
namespace waybill::amqp {

inline constexpr std::string_view kProtocolHeader{"AMQP\0\0\x09\x01", 8};
inline constexpr std::size_t kFrameHeaderSize = 7;
inline constexpr std::size_t kFrameOverhead = kFrameHeaderSize + 1;
inline constexpr std::uint32_t kFrameMaxMin = 4096;
inline constexpr char kFrameEnd = '\xCE';
inline constexpr std::uint16_t kBasicClassId = 60;

/// A peer may send any other value too.
enum class FrameType : std::uint8_t { method = 1, header = 2, body = 3, heartbeat = 8 };

struct Frame {
  FrameType type{};
  std::uint16_t channel = 0;
  std::string_view payload;
};

enum class SplitStatus : std::uint8_t { complete, need_more, too_large, bad_end };

struct Split {
  SplitStatus status = SplitStatus::need_more;
  Frame frame;           ///< Type and channel once the header is there; the payload when complete.
  std::size_t size = 0;  ///< Of the whole frame as declared, or the least that any frame needs.
};

/// Finds the frame at the start of `input`. An oversized one is refused on its header alone.
[[nodiscard]] inline Split split_frame(std::string_view input, std::size_t frame_max) {
  if (input.size() < kFrameHeaderSize) {
    return {.size = kFrameOverhead};
  }
  const std::size_t payload_size = load<std::uint32_t>(input.data() + 3);
  Split split{.frame = {static_cast<FrameType>(input[0]), load<std::uint16_t>(input.data() + 1)},
              .size = payload_size + kFrameOverhead};
  if (split.size > frame_max) [[unlikely]] {
    split.status = SplitStatus::too_large;
  } else if (split.size <= input.size()) [[likely]] {
    split.status =
        input[split.size - 1] == kFrameEnd ? SplitStatus::complete : SplitStatus::bad_end;
    split.frame.payload = {input.data() + kFrameHeaderSize, payload_size};
  }
  return split;
}

inline void put_frame_header(char* to, FrameType type, std::uint16_t channel,
                             std::size_t payload_size) {
  to[0] = static_cast<char>(type);
  store(to + 1, channel);
  store(to + 3, static_cast<std::uint32_t>(payload_size));
}

/// Appends a frame and returns its payload for the caller to fill.
[[nodiscard]] inline char* append_frame(Buffer& out, FrameType type, std::uint16_t channel,
                                        std::size_t payload_size) {
  char* frame = out.extend(payload_size + kFrameOverhead);
  put_frame_header(frame, type, channel, payload_size);
  frame[kFrameHeaderSize + payload_size] = kFrameEnd;
  return frame + kFrameHeaderSize;
}

inline void write_heartbeat(Buffer& out) { (void)append_frame(out, FrameType::heartbeat, 0, 0); }

/// The payload of a header frame.
struct ContentHeader {
  std::uint64_t body_size = 0;
  std::string_view properties;  ///< The flags and the property list; see properties.h.
};

inline constexpr std::size_t kContentHeaderPrefixSize = 12;

/// Does not look inside the properties.
[[nodiscard]] inline Result<ContentHeader> decode_content_header(std::string_view payload) {
  if (payload.size() < kContentHeaderPrefixSize + 2) [[unlikely]] {
    return fail(ReplyCode::frame_error, "malformed content header");
  }
  if (const auto class_id = load<std::uint16_t>(payload.data()); class_id != kBasicClassId)
      [[unlikely]] {
    return fail(ReplyCode::unexpected_frame,
                "expected content header for class 60, got one for class {} instead", class_id);
  }
  return ContentHeader{load<std::uint64_t>(payload.data() + 4),
                       payload.substr(kContentHeaderPrefixSize)};
}

/// AMQP cannot split a header frame, so it is written whole whatever its size.
inline void write_content_header(Buffer& out, std::uint16_t channel, const ContentHeader& header) {
  Cursor payload{append_frame(out, FrameType::header, channel,
                              kContentHeaderPrefixSize + header.properties.size())};
  Writer writer(payload);
  writer.u16(kBasicClassId);
  writer.u16(0);
  writer.u64(header.body_size);
  writer.bytes(header.properties);
}

/// Writes `body`, or the next part of one, in as many frames as it needs: none if it is empty.
inline void write_body(Buffer& out, std::uint16_t channel, std::string_view body,
                       std::size_t frame_max) {
  while (!body.empty()) {
    const std::string_view part = body.substr(0, frame_max - kFrameOverhead);
    std::memcpy(append_frame(out, FrameType::body, channel, part.size()), part.data(), part.size());
    body.remove_prefix(part.size());
  }
}

/// Writes what follows a publish, deliver, return or get-ok. `properties` is in wire form.
inline void write_content(Buffer& out, std::uint16_t channel, std::string_view properties,
                          std::string_view body, std::size_t frame_max) {
  write_content_header(out, channel, {body.size(), properties});
  write_body(out, channel, body, frame_max);
}

}  // namespace waybill::amqp
