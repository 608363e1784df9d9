#pragma once

#include <optional>
#include <string_view>

#include "protocol/amqp10/consuming.h"
#include "protocol/amqp10/resources.h"
#include "wire/amqp10/incoming.h"

namespace waybill::protocol::amqp10 {

/// HTTP over AMQP: reads each request on a management link, has it carried out in its turn, and
/// sends the response once the change is safe.
class Management {
 public:
  Management(Channel& channel, Consuming& consuming)
      : channel_(channel), session_(channel.connection().session()), consuming_(consuming) {}

  /// False if it has to be tried again.
  [[nodiscard]] Result<bool> on_request(std::string_view link_name, const wire::Incoming& message);

 private:
  /// Empty if it has to wait.
  [[nodiscard]] std::optional<broker::Result<Response>> carry_out(const Request& request);

  Channel& channel_;
  session::Session& session_;
  Consuming& consuming_;
  broker::OwedMoves owed_moves_;
  bool is_renewing_ = false;
};

}  // namespace waybill::protocol::amqp10
