#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "broker/routing/router.h"

/// How federation ends loops. Each link adds an entry to a message's `x-received-from` and to a
/// binding's `x-bound-from`, which names the cluster and the vhost that it came from.
namespace waybill::broker {

/// Has the type `none` unless `entry` is a table with that field.
[[nodiscard]] inline amqp::Value field_in(const amqp::Value& entry, std::string_view name) {
  return entry.as_table().value_or(amqp::Table()).find(name).value_or(amqp::Value());
}

[[nodiscard]] bool has_been_at(amqp::Array entries, std::string_view cluster,
                               std::string_view vhost);
[[nodiscard]] bool may_travel_on(amqp::Array entries, std::int64_t max_hops,
                                 std::string_view to_cluster, std::string_view to_vhost);

/// For the type `x-federation-upstream`: a fanout for the messages that `may_travel_on`.
[[nodiscard]] Result<> check_federation_arguments(amqp::Table arguments);
[[nodiscard]] std::unique_ptr<Router> make_federation_router(amqp::Table arguments);

}  // namespace waybill::broker
