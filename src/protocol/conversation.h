#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "broker/queues/retry.h"

namespace waybill::protocol {

/// Why the broker ends a connection by itself.
enum class Closure : std::uint8_t {
  forced,   ///< An operator, a stop or a time limit.
  stalled,  ///< It sits on memory that others wait for.
};

/// What one protocol makes of a connection, from the client's header on.
class Conversation {
 public:
  virtual ~Conversation() = default;

  /// Takes frames off the front of `input`. False if it has stopped before the last whole one.
  [[nodiscard]] virtual bool handle_frames(std::string_view& input) = 0;
  /// Of the frame that `input` begins with, or 0 if that is not known yet.
  [[nodiscard]] virtual std::size_t frame_size(std::string_view input) const = 0;

  virtual void send_heartbeat() = 0;
  /// An alarm has begun to hold up its publishes, or has ended.
  virtual void on_blocked(bool blocked) = 0;
  /// Tells the client why, and gives its deliveries back as `how` says.
  virtual void close_for(Closure closure, std::string_view reason, broker::Return how) = 0;
  /// Answers the client's own close.
  virtual void confirm_close() = 0;
};

}  // namespace waybill::protocol
