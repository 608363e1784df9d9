#pragma once

#include <optional>

#include "broker/routing/publish.h"

namespace waybill::broker {

/// Takes a publish that copies a message from another broker's stream: one for a stream, with
/// `amqp::kMovingName` and `x-stream-offset`. It is stored at that offset as it is, so its other
/// headers ask nothing. Empty if the publish is not one of those.
[[nodiscard, gnu::noinline]] std::optional<Result<Published>> restore_in_stream(
    Exchange& exchange, const Publication& publication, Commit commit);

}  // namespace waybill::broker
