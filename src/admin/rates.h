#pragma once

#include <boost/json/object.hpp>
#include <chrono>

#include "admin/figures.h"

/// Figures with their rates, in RabbitMQ's form: `NAME`, and `NAME_details.rate` a second.
namespace waybill::admin {

/// What a `broker::Trend` covers.
using RateSpan = std::chrono::duration<double>;

[[nodiscard]] boost::json::object message_stats(broker::Kind kind, const broker::Counters& counters,
                                                const broker::Trend& trend, RateSpan span);

/// Sets `messages`, `messages_ready` and `messages_unacknowledged`.
void add_depths(boost::json::object& object, const Backlog& backlog, const broker::Trend& trend,
                RateSpan span);

}  // namespace waybill::admin
