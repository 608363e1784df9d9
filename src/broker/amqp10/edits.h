#pragma once

#include <string>
#include <string_view>

#include "broker/message.h"

/// The few changes that reach the envelope of an AMQP 1.0 message. Each is right for a message of
/// either format, and keeps the new bytes in its last argument.
namespace waybill::broker {

/// `entries` are AMQP 1.0's keys and values, encoded and valid.
void annotate(Message& message, std::string_view entries, Message::Edited& edited);

void replace_body(Message& message, const store::Body& body, std::string& envelope);

/// For a message whose `properties` have been given that id.
void set_message_id(Message& message, std::string_view id, std::string& envelope);

/// For an envelope that another broker has sent: only the user in `properties` has been checked.
void drop_unchecked_user_id(Message& message, std::string& envelope);
[[nodiscard]] bool has_sound_envelope(const Message& message);

}  // namespace waybill::broker
