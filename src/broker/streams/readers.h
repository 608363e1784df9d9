#pragma once

#include <boost/intrusive/list.hpp>
#include <optional>
#include <unordered_map>

#include "broker/streams/reader.h"

namespace waybill::broker {

/// The readers of one stream. They share the turns of its dispatcher, so that a thousand of them
/// take no more from other queues than one does. One that has nothing to do costs nothing.
class Readers {
 public:
  explicit Readers(Stream& stream) : stream_(stream) {}

  /// For a consumer that the dispatcher has just attached.
  void add(Consumer& consumer, StreamRequest request);
  void remove(const Consumer& consumer) { all_.erase(&consumer); }
  [[nodiscard]] std::optional<std::int64_t> next_offset_of(const Consumer& consumer) const {
    const auto found = all_.find(&consumer);
    return found != all_.end() ? found->second.next_offset() : std::nullopt;
  }
  /// Says that a consumer may have room again.
  void resume(const Consumer& consumer);

  void on_added(const Row& row);
  /// Has those that are caught up go on once this row is committed, if not before.
  void await_commit(const Row& row);

  [[nodiscard]] Progress deliver();

 private:
  using Line = boost::intrusive::list<Reader, boost::intrusive::constant_time_size<false>>;

  /// Lines up those whose wait may be over.
  void end_waits();

  Stream& stream_;
  Line ready_;
  Line waiting_for_disk_;
  Line caught_up_;
  std::unordered_map<const Consumer*, Reader> all_;  ///< One in no line has no room.
  std::optional<store::Offset> awaited_;
  std::uint64_t jobs_seen_ = 0;
};

}  // namespace waybill::broker
