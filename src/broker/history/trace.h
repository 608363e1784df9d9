#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/types.h"
#include "wire/amqp091/properties.h"

/// What became of messages in the queues and exchanges that have `x-track`, by `message_id`.
namespace waybill::broker {

/// Stored on disk by number.
enum class Event : std::uint8_t {
  published = 0,
  duplicate = 1,
  scheduled = 2,
  cancelled = 3,
  delivered = 4,
  returned = 5,
  acked = 6,
  expired = 7,
  dead_lettered = 8,
  parked = 9,
  replayed = 10,
  discarded = 11,
  moved = 12,
};

[[nodiscard]] std::string_view name_of(Event event);

/// The hash of a `message_id`. Zero stands for a message that has none, or is not traced.
enum class TraceKey : std::uint64_t {};

struct TraceEvent {
  Event event{};
  Reason reason = Reason::none;
  std::uint32_t delivery_count = 0;  ///< Kept up to 1,023.
  std::optional<WallTime> due;       ///< For `scheduled`.
  MessageId id{};                    ///< For `parked`: what a replay or discard names it by.
  WallTime at;
  const Holder* holder = nullptr;  ///< Null if it has been deleted since.
};

[[nodiscard]] TraceKey trace_key(const Vhost& vhost, std::string_view message_id);

/// Whether the disk can spare what such an event takes.
[[nodiscard]] bool has_room_for(const Holder& holder, Event event);

/// Requires that `holder` has `x-track`. It and the time are filled in.
void record_event(const Holder& holder, TraceKey key, const TraceEvent& event);

/// In order. If there are very many, the first hundred and the latest.
[[nodiscard]] std::vector<TraceEvent> read_trace(const Vhost& vhost, std::string_view message_id);

}  // namespace waybill::broker
