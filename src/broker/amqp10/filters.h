#pragma once

#include "base/buffer.h"
#include "broker/streams/request.h"
#include "wire/amqp10/value.h"

namespace waybill::broker {

/// What the field `filter` of an AMQP 1.0 source asks of a stream. That field may be null, and is
/// validated here. `applied` gets the field for the answer, encoded: only the filters that are in
/// force, as one that is unknown or invalid is left out. A bad offset is refused.
/// The result goes in `ConsumerLink::Options`.
[[nodiscard]] Result<StreamRequest> stream_request_of(const Queue& stream,
                                                      const amqp10::Value& filters,
                                                      Buffer& applied);

}  // namespace waybill::broker
