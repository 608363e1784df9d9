#pragma once

#include "broker/holder.h"

namespace waybill::broker {

// When a declare or a delete is refused, in RabbitMQ's words.

/// With a vhost's default type, if it has none of its own.
[[nodiscard]] Declaration with_queue_type(std::string_view default_type, Declaration declaration);

/// For an argument that a queue of this type does not take.
[[nodiscard]] tl::unexpected<Error> refuse_for_type(std::string_view argument,
                                                    std::string_view label, const Settings& queue);

/// What `Vhost::declare_queue` or `declare_exchange` would answer, if the vhost had that default
/// type. Changes nothing.
[[nodiscard]] Result<> check_declare(const Vhost& vhost, std::string_view default_queue_type,
                                     Kind kind, const Declaration& given);

/// The error for an exclusive queue that belongs to another connection.
[[nodiscard]] tl::unexpected<Error> refuse_locked(const Holder& queue);

/// Fails if a guard that is asked for does not hold.
[[nodiscard]] Result<> check_delete(const Queue& queue, bool if_unused, bool if_empty);
[[nodiscard]] Result<> check_delete(const Exchange& exchange, bool if_unused);

/// It only logs, since a policy may bring what is missing later. True if it has logged.
bool warn_of_idle_setting(const Holder& holder);

}  // namespace waybill::broker
