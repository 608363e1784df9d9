#pragma once

#include <string_view>

namespace waybill::amqp {

/// How the name begins that a broker makes up for a queue that is declared without one.
inline constexpr std::string_view server_named_prefix = "amq.gen-";

[[nodiscard]] constexpr bool is_server_named(std::string_view queue) {
  return queue.starts_with(server_named_prefix);
}

/// Waybill's own. A consumer with this argument finds, in a header of this name, the milliseconds
/// that a message has left before it expires.
inline constexpr std::string_view ttl_left_name = "x-ttl-left";

/// Waybill's own. A publish with this header set to true is nacked by a full queue, whatever that
/// queue's `x-overflow`.
inline constexpr std::string_view only_if_room_name = "x-only-if-room";

}  // namespace waybill::amqp
