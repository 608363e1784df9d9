#pragma once

#include <boost/json/object.hpp>
#include <chrono>

#include "admin/samples.h"
#include "session/recent_counts.h"

/// Figures in RabbitMQ's form: `NAME`, and `NAME_details` with its `rate` a second and any samples.
namespace waybill::admin {

/// Figures, and how they have changed of late.
struct Rated {
  broker::Reading now;
  broker::Reading trend;
  std::chrono::duration<double> span{};  ///< What the trend covers.
};

[[nodiscard]] json::object message_stats(broker::Kind kind, const Rated& rated,
                                         const Samples& samples);

/// Of a channel or a connection. `span` is what the recent counts cover.
[[nodiscard]] json::object message_stats(const session::MessageCounts::Reading& counts,
                                         std::chrono::duration<double> span);

/// Sets `recv_oct` and `send_oct`.
void add_octets(json::object& object, const session::OctetCounts::Reading& octets,
                std::chrono::duration<double> span);

/// Sets `messages`, `messages_ready` and `messages_unacknowledged`.
void add_depths(json::object& object, const Rated& rated, const Samples& samples);

}  // namespace waybill::admin
