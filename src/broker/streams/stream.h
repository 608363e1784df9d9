#pragma once

#include <cstdint>
#include <optional>

#include "broker/streams/readers.h"
#include "broker/streams/retention.h"
#include "broker/streams/time_index.h"

namespace waybill::broker {

/// What makes a queue a stream. Its one lane is a log: a row's rank is the message's offset, and
/// its stamp the time of arrival. Neither ever falls, and only retention and damage remove a
/// message.
class Stream {
 public:
  explicit Stream(Queue& queue);

  /// Equals `next_offset` while it is empty. It may lag while the front is read from the disk.
  [[nodiscard]] std::int64_t first_offset() const;
  [[nodiscard]] std::int64_t next_offset() const { return next_offset_; }

  /// Where the next message goes, if it arrives at that time.
  [[nodiscard]] store::Copy next_copy(WallTime at) const {
    return {&log_, next_offset_, std::max(ticks(at), log_.highest_stamp())};
  }
  /// Takes note of a message that has been added at `next_offset` or later.
  [[gnu::noinline]] void on_added(const Row& row);

  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] store::List& log() const { return log_; }
  [[nodiscard]] TimeIndex& time_index() { return time_index_; }
  [[nodiscard]] Readers& readers() { return readers_; }
  [[nodiscard]] Retention& retention() { return retention_; }

  /// For a stream that is deleted.
  void close();

 private:
  Queue& queue_;
  store::List& log_;
  std::int64_t next_offset_;
  mutable std::int64_t first_offset_ = 0;
  TimeIndex time_index_{*this};
  Readers readers_{*this};
  Retention retention_{*this};
};

}  // namespace waybill::broker
