#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/amqp10/errors.h"
#include "session/arriving_message.h"
#include "wire/amqp10/incoming.h"

namespace waybill::protocol::amqp10 {

/// A message that comes in several transfers, which do not say how long it is. The first body
/// section does, so as a rule that is gathered in a buffer which the store can take over.
class Gathering {
 public:
  /// `owner` must outlive it.
  Gathering(session::Session& session, const session::LinkOwner& owner,
            session::ArrivingMessage::OnStalled on_stalled)
      : session_(session), owner_(owner), on_stalled_(std::move(on_stalled)) {}

  /// Unless it is admitted, nothing has changed.
  [[nodiscard]] Result<session::Admission> add(std::string_view piece);
  [[nodiscard]] Parsed<void> read_into(wire::Incoming& incoming) const;
  [[nodiscard]] store::BodyBuffer* buffer() { return message_.body ? &*message_.body : nullptr; }

  std::uint32_t delivery_id = 0;
  bool settled = false;
  bool is_whole = false;

 private:
  session::Session& session_;
  const session::LinkOwner& owner_;
  session::ArrivingMessage::OnStalled on_stalled_;
  session::HeldMessage message_;  ///< Its `properties` are all the bytes around that data.
  std::optional<session::ArrivingMessage> arriving_;
  std::size_t data_offset_ = 0;
};

/// Of a whole message, with all its sections.
[[nodiscard]] Result<> check_message_size(std::uint64_t bytes, const session::Limits& limits);

}  // namespace waybill::protocol::amqp10
