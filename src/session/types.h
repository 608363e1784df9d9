#pragma once

#include <cstdint>

#include "broker/scheduler.h"

/// What every protocol needs between its frames and the broker. All of it belongs to the core
/// thread. A call that returns `Progress` stops when the meter's slice is used, and has to be made
/// again until it is done.
namespace waybill::session {

using broker::Error;
using broker::Fault;
using broker::Progress;
using broker::Result;

class ConsumerLink;
class ConsumerLinks;
class PublisherLink;
class Session;
class Sessions;

/// Whether a publisher may go on.
enum class Admission : std::uint8_t {
  admitted,
  later,    ///< Ask again on a later turn.
  blocked,  ///< An alarm is on. Ask again after `Sessions::call_on_relief`.
  refused,  ///< Waiting would not help.
};

/// The protocol's end of some links: in AMQP 0-9-1, a channel.
class LinkOwner {
 public:
  virtual ~LinkOwner() = default;

  /// Whether the broker is putting off what the client has sent, which is then not to blame for
  /// being late.
  [[nodiscard]] virtual bool is_held_up() const { return false; }
};

}  // namespace waybill::session
