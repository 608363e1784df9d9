#pragma once

#include <string_view>

#include "broker/queues/failure_note.h"
#include "wire/amqp10/value.h"

/// What AMQP 1.0's outcomes say of a failure, for `Deliveries::note_failure`.
namespace waybill::broker {

[[nodiscard]] FailureNote note_of_rejected(std::string_view condition,
                                           std::string_view description);

/// From the field `message-annotations`, which it validates, and which may be null. Refuses a bad
/// value with a text that names it.
[[nodiscard]] Result<FailureNote> note_of_modified(const amqp10::Value& annotations, WallTime now);

}  // namespace waybill::broker
