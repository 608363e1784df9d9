#pragma once

#include "broker/message.h"
#include "broker/settings.h"

namespace waybill::broker {

/// Whether a message that dies this way is parked if there is no dead-letter exchange.
[[nodiscard]] inline bool is_parked_for(Reason reason, const Settings& settings) {
  return reason == Reason::delivery_limit ||
         (reason == Reason::rejected && settings.retry.on_reject == OnReject::park);
}

/// Sends a message on to the dead-letter exchange, or parks or drops it. The caller removes it.
void dead_letter(Queue& queue, const Message& message, Reason reason, bool durable);

/// The same for a ready message, which it removes. It is at the front of `due_from`. False if that
/// has to wait.
[[nodiscard, gnu::noinline]] bool end_waiting(Queue& queue, const store::List& due_from,
                                              const Row& row, Reason reason);

/// See `Holder::replay`.
[[nodiscard]] Skip replay_parked(Queue& queue, const Row& row, const Message& message);

}  // namespace waybill::broker
