#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/parameters.h"

/// How many connections, channels and queues a vhost or a user may have. A vhost's limits are one
/// of its parameters, and a user's are the broker's parameter of that user's name. The value is an
/// object of whole numbers.
namespace waybill::broker {

inline constexpr std::string_view kVhostLimitsComponent = "vhost-limits";
inline constexpr std::string_view kVhostLimitsName = "limits";
inline constexpr std::string_view kUserLimitsComponent = "user-limits";

inline constexpr std::string_view kMaxConnections = "max-connections";
inline constexpr std::string_view kMaxChannels = "max-channels";
inline constexpr std::string_view kMaxQueues = "max-queues";

/// Each is null if it has none.
[[nodiscard]] std::shared_ptr<const Parameter> limits_of(const Vhost& vhost);
[[nodiscard]] std::shared_ptr<const Parameter> limits_of(const Broker& broker,
                                                         std::string_view user);

/// Each is empty if any number is allowed.
[[nodiscard]] std::optional<std::uint64_t> limit_in(const Parameter* limits, std::string_view key);
[[nodiscard]] std::optional<std::uint64_t> vhost_limit(const Vhost& vhost, std::string_view key);
[[nodiscard]] std::optional<std::uint64_t> user_limit(const Broker& broker, std::string_view user,
                                                      std::string_view key);

/// Whether a vhost that has `count` queues may get the one named.
[[nodiscard]] Result<> check_queue_limit(const Vhost& vhost, std::string_view queue,
                                         std::uint64_t count, std::optional<std::uint64_t> limit);

}  // namespace waybill::broker
