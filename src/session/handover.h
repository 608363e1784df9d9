#pragma once

#include "broker/routing/publish.h"
#include "session/session.h"

namespace waybill::session {

/// For a publish to `amqp::kHandoverExchange`: what another broker has given `waybill migrate`. It
/// takes the right to write to that name, and to wherever the message is or may go. One for a queue
/// or exchange that does not exist is not routed.
[[nodiscard]] Result<broker::Published> take_handover(Session& session,
                                                      const broker::Publication& publication,
                                                      broker::Commit commit);

}  // namespace waybill::session
