#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <cstdint>
#include <optional>
#include <span>

#include "broker/queues/consumer.h"
#include "broker/streams/read_ahead.h"
#include "broker/streams/request.h"
#include "broker/streams/time_index.h"

namespace waybill::broker {

/// One consumer's place in a stream. It delivers only what is committed, so that no crash or
/// failover can give an offset that it has shown to another message.
class Reader : public boost::intrusive::list_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  /// Why it has stopped.
  enum class Halt : std::uint8_t {
    slice,      ///< To let others run.
    no_room,    ///< Its consumer takes no more.
    disk,       ///< A read was deferred.
    caught_up,  ///< It has had all that is committed.
  };

  Reader(Stream& stream, Consumer& consumer, StreamRequest request);

  [[nodiscard]] Halt deliver();
  /// The offset that it looks at next. Empty while it seeks its start.
  [[nodiscard]] std::optional<std::int64_t> next_offset() const {
    return seek_ ? std::nullopt : std::optional(next_);
  }

 private:
  /// Each of these is empty if the reader can go on.
  [[nodiscard]] std::optional<Halt> seek();
  [[nodiscard]] std::optional<Halt> deliver_stretch();
  /// `rows` starts with the one to deliver or pass over.
  [[nodiscard]] std::optional<Halt> offer(std::span<const Row> rows);
  void hand_over(const Row& row, Message& message);
  [[nodiscard]] bool is_too_early(const Row& row) const {
    return row.stamp < ticks(since_) && row.rank < joined_at_;
  }

  Stream& stream_;
  Queue& queue_;
  Consumer& consumer_;
  std::unique_ptr<const StreamFilter> filter_;
  StreamRequest::Headers headers_;
  std::int64_t joined_at_;  ///< From this offset on, it gets a message whatever its time.
  std::int64_t next_ = joined_at_;
  ReadAhead read_ahead_;
  WallTime since_ = WallTime::min();
  std::optional<TimeIndex::Seek> seek_;  ///< Until it has found its start.
};

}  // namespace waybill::broker
