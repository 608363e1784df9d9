#pragma once

#include <string_view>

namespace waybill::amqp {

/// How the name begins that a broker makes up for a queue that is declared without one.
inline constexpr std::string_view kServerNamedPrefix = "amq.gen-";

[[nodiscard]] constexpr bool is_server_named(std::string_view queue) {
  return queue.starts_with(kServerNamedPrefix);
}

/// Waybill's own flag for messages that move between brokers.
///
/// A publish with this header is never a duplicate, and is nacked by a full queue whatever its
/// `x-overflow`. A consumer with this argument is told `kTtlLeftName`, and its channel spends no
/// attempts when it closes.
inline constexpr std::string_view kMovingName = "x-moving";

/// The header with the milliseconds that a message has left before it expires.
inline constexpr std::string_view kTtlLeftName = "x-ttl-left";

}  // namespace waybill::amqp
