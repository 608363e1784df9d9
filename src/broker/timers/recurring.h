#pragma once

#include "broker/message.h"

/// The life of a recurring message. It is a scheduled message that is listed again each time it
/// runs. Its notes have the time of its next run, since a look-up by key gives no rank.
namespace waybill::broker {

/// What working out the time of one run counts as.
inline constexpr Work kNextRunWork = 300;

/// Lists it for its next run, and returns its row.
Row list_recurring(Holder& holder, Message message, WallTime next_run, bool durable);

/// The next run of a listed message, if `headers` ask for the same times as its own.
[[nodiscard]] std::optional<WallTime> next_run_if_same(const Message& listed, amqp::Table headers);

/// What has to be worked out for a message to run.
struct Run {
  WallTime next;           ///< The time of the run after it.
  std::string properties;  ///< Of the copy.
};

/// The run that a listed message has next. It fails if this machine lacks its zone.
[[nodiscard]] Result<Run> plan_run(Broker& broker, const Row& row, const Message& message);

/// For one that is due and has been removed from `row`: releases a run, and lists it again.
/// `planned` may be null.
void recur(Holder& holder, const Row& row, const Message& message, const Run* planned);

/// Releases a run now, and leaves the message as it is.
[[nodiscard]] Skip run_once_more(Holder& holder, const Row& row, const Message& message);

}  // namespace waybill::broker
