#pragma once

#include "admin/listing.h"
#include "protocol/amqp10/channel.h"

namespace waybill::admin {

/// An AMQP 1.0 session with its links. Requires that it is open.
[[nodiscard]] ItemCopy copy_session(const protocol::amqp10::Channel& session);

}  // namespace waybill::admin
