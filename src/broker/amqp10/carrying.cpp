#include "broker/amqp10/carrying.h"

#include "broker/amqp10/edits.h"
#include "broker/broker.h"
#include "broker/routing/directives.h"

namespace waybill::broker {

Result<Published> publish_with_envelope(Exchange& exchange, const Publication& publication,
                                        Commit commit) {
  Message message = message_of(exchange, publication);
  if (publication.envelope == nullptr) {
    message.format = Message::Format::amqp10;
    message.envelope = find_header(publication.properties, kEnvelopeHeader)->raw;
    if (!has_sound_envelope(message)) {
      return fail(Fault::invalid,
                  "invalid header '{}': expected the AMQP 1.0 sections of this body",
                  kEnvelopeHeader);
    }
  }
  std::string envelope;
  drop_unchecked_user_id(message, envelope);
  const std::string encoded = without_header(publication.properties, kEnvelopeHeader);
  const amqp::Properties properties = amqp::view_properties(encoded);
  return publish(exchange,
                 {publication.routing_key, encoded, properties, publication.body,
                  publication.mandatory, publication.buffer, &message.envelope},
                 commit);
}

}  // namespace waybill::broker
