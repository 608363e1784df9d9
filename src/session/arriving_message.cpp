#include "session/arriving_message.h"

namespace waybill::session {
namespace {

/// What a message has to gain between two looks, while others wait for the memory that it holds.
constexpr std::uint64_t kProgressBytesMin = 256U << 10U;

}  // namespace

Result<Admission> ArrivingMessage::admit(Session& session, std::uint64_t property_bytes,
                                         std::uint64_t body_bytes) {
  Sessions& sessions = session.sessions();
  return check_body_size(body_bytes, sessions.limits().message_bytes_max)
      .and_then([&]() -> Result<Admission> {
        const Admission admission =
            sessions.memory().admit_message(property_bytes + body_bytes, session.holdings());
        if (admission != Admission::refused) return admission;
        return fail(Fault::exhausted,
                    "memory-max has no room for a message of {} bytes beside the others that this "
                    "connection is still sending; send it again once they are whole",
                    body_bytes);
      });
}

ArrivingMessage::ArrivingMessage(Session& session, const LinkOwner& owner, HeldMessage& message,
                                 std::uint64_t body_bytes, OnStalled on_stalled)
    : session_(session),
      memory_(session.sessions().memory()),
      owner_(owner),
      message_(message),
      on_stalled_(std::move(on_stalled)),
      body_bytes_(body_bytes),
      charged_bytes_(message.properties.size() + body_bytes),
      missing_(body_bytes),
      missing_before_(body_bytes) {
  ++session_.arriving_messages_;
  memory_.add_message(charged_bytes_);
  memory_.note_arrived(message.properties.size());
  session_.sessions().call_by(next_look_, session_.sessions().now() + kStallTimeout);
}

ArrivingMessage::~ArrivingMessage() {
  --session_.arriving_messages_;
  memory_.note_arrived(missing_);
  memory_.remove_message(charged_bytes_);
  if (memory_.is_contended() || memory_.is_short()) session_.sessions().ask_for_turn();
}

void ArrivingMessage::append(std::string_view piece) {
  if (!message_.body) message_.body.emplace(body_bytes_);
  message_.body->append(piece);
  missing_ -= piece.size();
  memory_.note_arrived(piece.size());
  // The pages are new, which costs more than the copy.
  session_.broker().meter().add(3 * cost::bytes(piece.size()));
}

void ArrivingMessage::check_progress() {
  const auto before = std::exchange(missing_before_, missing_);
  if (owner_.is_held_up()) missing_before_.reset();
  const bool is_in_the_way =
      memory_.is_low() ||
      ((memory_.is_contended() || memory_.is_short()) &&
       (charged_bytes_ > Memory::kAssuredMessageBytes || session_.arriving_messages_ > 1));
  if (is_in_the_way && before && missing_before_ && *before - missing_ < kProgressBytesMin) {
    return on_stalled_(
        {Fault::stalled,
         "a message has stopped arriving, and other publishers wait for the memory it holds"});
  }
  session_.sessions().call_by(next_look_, session_.sessions().now() + kStallTimeout);
}

}  // namespace waybill::session
