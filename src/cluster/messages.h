#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "store/bytes.h"
#include "store/formats.h"
#include "store/types.h"

/// What nodes send each other, which docs/cluster.md describes.
namespace waybill::cluster {

inline constexpr std::size_t kPieceBytes = 256U << 10U;
inline constexpr std::size_t kFrameBytesMax = 1U << 20U;

/// A peer cannot be worked with. It ends the connection, and nothing else.
class PeerError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Kind : std::uint32_t {
  challenge =
      1,      ///< The newest and the oldest format that it speaks, a nonce and the cluster's name.
  proof = 2,  ///< A digest.
  refusal = 3,  ///< Why the connection ends, as text.

  hello = 10,     ///< Hello, the follower's name and its History.
  forfeit = 11,   ///< Why the follower's data directory must take a new id, as text.
  piece = 12,     ///< A file's name, and its next bytes, checked.
  resume = 13,    ///< The Offset from which the log follows. It ends a copy, or cuts a tail.
  log = 14,       ///< The Offset that is committed, and the next bytes of the log, if any.
  synced = 15,    ///< The Offset that is synced, or 0 during a copy; DamageFigures; any new report.
  copying = 16,   ///< Empty. The heartbeat while a copy is being sent.
  damaged = 17,   ///< The Offset of a record in the coming log of which no node has a good copy.
  fetch = 18,     ///< A serial number, a Stretch to be mended, and 1 if it continues the last.
  fetched = 19,   ///< That number, and the Offset and checked bytes of the first good part, if any.
  standing = 24,  ///< 1 if the leader now counts the follower as in sync, or else 0.

  client = 20,   ///< Who an AMQP client is. After `adopted`, the connection carries its bytes.
  adopted = 21,  ///< Empty.
  request = 22,  ///< The head of an HTTP request, or of its answer. `body` frames follow.
  body = 23,
};

struct Hello {
  std::uint64_t cluster_id = 0;
  std::uint64_t epoch = 0;
  std::uint64_t id = 0;
  std::uint64_t log_id = 0;  ///< 0 if it has no log to go on from.
  store::Offset end{};
  store::Offset committed{};  ///< It knows that all before this was confirmed.
  std::uint32_t newest_format = store::newest_format();
  std::uint32_t replica = 0;
};

/// Both directions of a connection to a node that has proved the secret. Whoever moves its bytes
/// shares it with one user, and closes the connection when that user lets go.
struct PeerConnection {
  Buffer input;
  Buffer output;
  bool open = false;  ///< Has been proved.
  bool ended = false;
  std::string refusal;  ///< Why it ended, if that will not pass by itself.
};

/// One message. Reading past its end throws PeerError.
class Frame {
 public:
  /// Consumes the next whole frame, which stays valid until `input` grows.
  [[nodiscard]] static std::optional<Frame> take(Buffer& input,
                                                 std::size_t bytes_max = kFrameBytesMax);

  /// The kind of the next frame, if it is whole.
  [[nodiscard]] static std::optional<Kind> peek(const Buffer& input);

  [[nodiscard]] Kind kind() const { return kind_; }

  /// Throws PeerError for another kind, with the peer's own words if it is a refusal.
  void expect(Kind kind) const;

  template <store::Stored T>
  [[nodiscard]] T value() {
    return store::load<T>(bytes(sizeof(T)).data());
  }
  [[nodiscard]] std::string_view text() { return bytes(value<std::uint64_t>()); }
  /// The rest, behind its checksum.
  [[nodiscard]] std::string_view checked();
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  Frame(Kind kind, std::string_view payload) : kind_(kind), rest_(payload) {}
  std::string_view bytes(std::size_t count);

  Kind kind_;
  std::string_view rest_;
};

/// Adds a frame to a buffer. It is whole when this is destroyed.
class FrameWriter {
 public:
  FrameWriter(Buffer& out, Kind kind);
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;
  ~FrameWriter();

  template <store::Stored T>
  FrameWriter& value(const T& item) {
    return rest(store::bytes_of(item));
  }
  FrameWriter& text(std::string_view item) { return value<std::uint64_t>(item.size()).rest(item); }
  FrameWriter& checked(std::string_view bytes) { return value(store::checksum(bytes)).rest(bytes); }
  FrameWriter& rest(std::string_view bytes) {
    out_.append(bytes);
    return *this;
  }

 private:
  Buffer& out_;
  std::size_t start_;
};

}  // namespace waybill::cluster
