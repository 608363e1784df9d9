#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "store/bodies.h"
#include "store/body_stream.h"
#include "store/log.h"
#include "store/mender.h"
#include "store/pacing.h"
#include "store/scratch.h"

namespace waybill::store {

/// What a read of a message has found. The views are valid until the next read, or the end of the
/// turn.
struct Content {
  enum class State : std::uint8_t {
    deferred,  ///< Nothing yet. Read it again on a later turn.
    sound,
    damaged,  ///< No node has a good copy. The views have the bytes as they are now.
  };

  State state = State::deferred;
  std::string_view head;
  std::string_view body;
};

/// Reads messages, from memory or from their files.
class Contents {
 public:
  struct Stream {
    Content::State state = Content::State::deferred;
    std::unique_ptr<BodyStream> body;  ///< Only if it is sound.
  };

  Contents(Mender& mender, const Liveness& live, Log& log, Pacing& pacing, Scratch& scratch,
           Bodies& bodies)
      : mender_(mender),
        live_(live),
        log_(log),
        pacing_(pacing),
        scratch_(scratch),
        bodies_(bodies),
        stream_checks_(mender.workers()) {}

  [[nodiscard]] Content read(const Row& row, IfCold if_cold) {
    return row.has_body_apart() ? read_apart(row, if_cold) : read_record(row, if_cold);
  }
  /// Leaves out a body that is kept apart, which a move does not need.
  [[nodiscard]] Content read_head(const Row& row, IfCold if_cold);
  /// For a preview. A long body in a file is cut to `body_bytes_max`, and then not checked.
  [[nodiscard]] Content read_start(const Row& row, std::size_t body_bytes_max);
  /// Only a body that is kept apart. It leaves the views of the last head valid.
  [[nodiscard]] Content read_body(Offset body, std::uint32_t body_bytes, IfCold if_cold);
  /// For a search: fills `out` from that byte of the body on, and checks nothing. It never waits
  /// for the disk, and leaves all views valid.
  [[nodiscard]] Content::State read_part(const Row& row, std::size_t from, std::span<char> out);

  /// Opens a message for reading in pieces. It is deferred until the body is in a file, which this
  /// hastens, and while another thread checks it.
  [[nodiscard]] Stream stream(const Row& row);

  /// After a deferred read: starts to fetch the rows that come next.
  void read_ahead(std::span<const Row> rows, bool with_bodies);
  /// Starts to fetch up to that much of a segment, whatever is there. Returns where to go on.
  [[nodiscard]] Offset fetch_log(Offset from, std::size_t bytes);

 private:
  [[nodiscard]] const char* find_in_memory(Offset offset) const {
    return (in_scratch(offset) ? scratch_.blocks() : log_.blocks()).find(offset);
  }
  [[nodiscard]] Content read_record(const Row& row, IfCold if_cold) {
    const std::uint32_t body_bytes = row.has_body_apart() ? 0 : row.body_bytes;
    const char* record = find_in_memory(row.offset);
    if (record == nullptr) return read_file(RecordAddress::of(row), body_bytes, if_cold);
    return split(record, row.record_bytes, body_bytes);
  }
  [[nodiscard]] static Content split(const char* record, std::uint32_t bytes,
                                     std::uint32_t body_bytes) {
    const char* body = record + bytes - body_bytes;
    const char* head =
        record + load<std::uint32_t>(record + offsetof(MessageHeader, content_start));
    return {Content::State::sound, {head, body}, {body, body_bytes}};
  }
  [[nodiscard, gnu::noinline]] Content read_file(const RecordAddress& address,
                                                 std::uint32_t body_bytes, IfCold if_cold);
  [[nodiscard, gnu::noinline]] Content read_apart(const Row& row, IfCold if_cold);

  Mender& mender_;
  const Liveness& live_;
  Log& log_;
  Pacing& pacing_;
  Scratch& scratch_;
  Bodies& bodies_;
  StreamChecks stream_checks_;
  std::string head_;  ///< A copy, since reading the body may reuse the memory that it was in.
};

}  // namespace waybill::store
