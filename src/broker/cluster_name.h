#pragma once

#include <string>
#include <string_view>

#include "broker/types.h"

namespace waybill::broker {

/// The component under which the broker keeps RabbitMQ's global parameters.
inline constexpr std::string_view kGlobalComponent = "global";
/// Two of those. The value of each is a JSON string.
inline constexpr std::string_view kClusterIdParameter = "internal_cluster_id";
inline constexpr std::string_view kClusterNameParameter = "cluster_name";

/// Gives a store that has no id a random one.
void ensure_cluster_id(Broker& broker);

/// The name that was set, or else `stem` and the id. Federation finds loops by it.
[[nodiscard]] std::string cluster_name(const Broker& broker, std::string_view stem);

}  // namespace waybill::broker
