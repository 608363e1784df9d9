#pragma once

#include <memory>

#include "broker/queues/consumer.h"
#include "broker/queues/failure_note.h"
#include "broker/queues/retry.h"

namespace waybill::broker {

/// A delivery that is not acked.
struct Returned {
  Delivery delivery;
  Return how{};
  std::shared_ptr<const FailureNote> note;
};

/// Requeues it, if that needs no move. If not, `move_back` must follow.
[[nodiscard]] bool put_back(const Returned& returned);

/// Whether `move_back` would only drop it, which needs neither a read nor room.
[[nodiscard]] bool is_plain_drop(const Returned& returned);

/// Schedules its retry, or dead-letters, parks or drops it. False, and nothing has changed, if a
/// read was deferred.
[[nodiscard]] bool move_back(const Returned& returned, IfCold if_cold);

/// For a message that has been removed from `row`. Its TTL keeps running, so it is looked at again
/// when its wait ends, or at `deadline`.
void schedule_retry(Queue& queue, const Row& row, const Message& message, WallTime deadline);

/// The same, for one that first became ready at `since`.
void schedule_retry(Queue& queue, const Message& message, WallTime since, WallTime deadline,
                    bool durable);

/// For a retry that is due, and has been removed from `row`.
void release_retry(Queue& queue, const Row& row, const Message& message);

}  // namespace waybill::broker
