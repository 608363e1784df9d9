#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/queues/failure_note.h"
#include "protocol/amqp091/errors.h"
#include "session/deliveries.h"

namespace waybill::protocol::amqp091 {

/// A publish to `amqp::kFailureExchange`, whose frames are still to come. It keeps no more than a
/// note can hold, so it never has to wait for memory.
class ArrivingNote {
 public:
  [[nodiscard]] static Result<ArrivingNote> start(std::string_view routing_key);

  /// Returns whether the note is whole.
  [[nodiscard]] Result<bool> on_content(const amqp::Frame& frame, const session::Limits& limits);
  void hand_to(session::Deliveries& deliveries);

 private:
  [[nodiscard]] Result<> on_header(std::string_view payload, const session::Limits& limits);

  std::uint64_t tag_ = 0;
  std::optional<std::uint64_t> missing_;  ///< Of its body, from its header frame on.
  broker::FailureNote note_;
};

}  // namespace waybill::protocol::amqp091
