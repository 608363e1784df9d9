#pragma once

#include <string_view>
#include <vector>

#include "broker/types.h"
#include "wire/amqp091/properties.h"

/// Where the traced messages with one `message_id` are now. Each has a key that lasts as long as it
/// does, so no queue is searched, and the answer does not depend on events.
namespace waybill::broker {

struct TracedCopy {
  const Holder* holder = nullptr;
  MessageId id{};
  std::string_view state;  ///< "ready", "unacked", "scheduled" or "parked"
};

/// For a message that has just been given `row`. It does nothing unless `holder` has `x-track`.
void note_copy(const Holder& holder, const amqp::Properties& properties, const Row& row);

/// In the order of their ids.
[[nodiscard]] std::vector<TracedCopy> find_copies(const Vhost& vhost, std::string_view message_id);

}  // namespace waybill::broker
