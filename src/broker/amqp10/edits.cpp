#include "broker/amqp10/edits.h"

#include <set>

#include "wire/amqp091/table_builder.h"
#include "wire/amqp10/conversion.h"
#include "wire/amqp10/incoming.h"

namespace waybill::broker {
namespace {

using amqp10::Envelope;

bool has_envelope(const Message& message) { return message.format == Message::Format::amqp10; }

}  // namespace

void annotate(Message& message, std::string_view entries, Message::Edited& edited) {
  Buffer converted;
  std::set<std::string_view> names;
  for (amqp10::Reader reader(entries); !reader.at_end();) {
    const amqp10::Entry entry{reader.next(), reader.next()};
    names.insert(entry.key.raw);
    amqp10::add_annotation(converted, entry);
  }
  // They come first in both forms, so that a delivery finds them to be the same.
  amqp::Properties properties = message.parsed();
  amqp::TableBuilder headers;
  headers.add_all_except(amqp::Table(converted.view()));
  for (const amqp::Field field : properties.headers.value_or(amqp::Table())) {
    if (!names.contains(field.name)) headers.add(field);
  }
  // Each retry may add some.
  if (headers.view().raw().size() + message.envelope.size() > amqp10::Incoming::kEnvelopeBytesMax) {
    return;
  }
  properties.headers = headers.view();
  message.properties = edited.properties = encode_properties(properties);
  if (has_envelope(message)) {
    message.envelope = edited.envelope = Envelope::of(message.envelope).with_annotations(entries);
  }
}

void replace_body(Message& message, const store::Body& body, std::string& envelope) {
  message.body = body;
  if (!has_envelope(message)) return;
  message.envelope = envelope = Envelope::of(message.envelope).with_payload(body.bytes);
}

void set_message_id(Message& message, std::string_view id, std::string& envelope) {
  if (!has_envelope(message)) return;
  message.envelope = envelope =
      Envelope::of(message.envelope)
          .with_property(amqp10::Property::message_id, {amqp10::Code::string8, id});
}

void drop_unchecked_user_id(Message& message, std::string& envelope) {
  if (!has_envelope(message)) return;
  const Envelope sections = Envelope::of(message.envelope);
  const std::string_view user = sections.property(amqp10::Property::user_id).raw;
  if (user.empty() || user == message.parsed().user_id) return;
  message.envelope = envelope = sections.with_property(amqp10::Property::user_id, {});
}

bool has_sound_envelope(const Message& message) {
  return !has_envelope(message) || Envelope::of(message.envelope).fits(message.body.bytes);
}

}  // namespace waybill::broker
