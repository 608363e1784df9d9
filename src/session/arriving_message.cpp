#include "session/arriving_message.h"

namespace waybill::session {
namespace {

/// What a message has to gain between two looks, while others wait for the memory that it holds.
constexpr std::uint64_t kProgressBytesMin = 256U << 10U;

Result<Admission> unless_refused(Admission admission, std::uint64_t body_bytes) {
  if (admission != Admission::refused) return admission;
  return fail(Fault::exhausted,
              "memory-max has no room for a message of {} bytes beside the others that this "
              "connection is still sending; send it again once they are whole",
              body_bytes);
}

}  // namespace

Result<Admission> ArrivingMessage::admit(Session& session, std::uint64_t property_bytes,
                                         std::uint64_t body_bytes) {
  Sessions& sessions = session.sessions();
  return check_body_size(body_bytes, sessions.limits().message_bytes_max)
      .and_then([&]() -> Result<Admission> {
        const Admission admission =
            sessions.memory().admit_message(property_bytes + body_bytes, session.holdings());
        return unless_refused(admission, body_bytes);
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
      missing_(body_bytes) {
  ++session_.arriving_messages_;
  memory_.add_message(charged_bytes_);
  memory_.note_arrived(message.properties.size());
  session_.sessions().call_by(next_look_, session_.sessions().now() + kStallTimeout);
}

ArrivingMessage::~ArrivingMessage() {
  --session_.arriving_messages_;
  memory_.end_growth(this);
  memory_.note_arrived(missing_);
  memory_.remove_message(charged_bytes_);
  if (memory_.is_contended() || memory_.is_short()) session_.sessions().ask_for_turn();
}

void ArrivingMessage::append(std::string_view piece) {
  if (!message_.body) message_.body.emplace(body_bytes_);
  message_.body->append(piece);
  missing_ -= piece.size();
  arrived_ += piece.size();
  memory_.note_arrived(piece.size());
  // The pages are new, which costs more than the copy.
  session_.broker().meter().add(3 * cost::bytes(piece.size()));
}

Result<Admission> ArrivingMessage::extend_properties(std::string_view piece) {
  const Admission admission = memory_.admit_growth(this, piece.size(), session_.holdings());
  if (admission != Admission::admitted)
    return unless_refused(admission, charged_bytes_ + piece.size());
  memory_.remove_message(charged_bytes_);
  memory_.add_message(charged_bytes_ += piece.size());
  memory_.note_arrived(charged_bytes_);
  message_.properties += piece;
  arrived_ += piece.size();
  session_.broker().meter().add(4 * cost::bytes(piece.size()));
  return admission;
}

void ArrivingMessage::check_progress() {
  const auto before = std::exchange(arrived_before_, arrived_);
  if (owner_.is_held_up()) arrived_before_.reset();
  const bool is_in_the_way =
      memory_.is_low() ||
      ((memory_.is_contended() || memory_.is_short()) &&
       (charged_bytes_ > Memory::kAssuredMessageBytes || session_.arriving_messages_ > 1));
  if (is_in_the_way && before && arrived_before_ && arrived_ - *before < kProgressBytesMin) {
    return on_stalled_(
        {Fault::stalled,
         "a message has stopped arriving, and other publishers wait for the memory it holds"});
  }
  session_.sessions().call_by(next_look_, session_.sessions().now() + kStallTimeout);
}

}  // namespace waybill::session
