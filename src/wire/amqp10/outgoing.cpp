#include "wire/amqp10/outgoing.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "wire/amqp10/conversion.h"
#include "wire/amqp10/sections.h"

namespace waybill::amqp10 {
namespace {

/// The headers of a stored message, read beside the sections that they were converted from. The
/// broker only removes headers and adds some at the end, so one pass tells which it has changed.
class HeaderMatch {
 public:
  explicit HeaderMatch(amqp::Table headers) : rest_(headers.raw()) {}

  /// Passes over the one field in `converted` if it comes next, and empties that buffer.
  bool take(Buffer& converted) {
    const bool is_next = rest_.starts_with(converted.view());
    if (is_next) rest_.remove_prefix(converted.size());
    converted.clear();
    return is_next;
  }
  /// What the broker has added.
  [[nodiscard]] amqp::Table rest() const { return amqp::Table(rest_); }

 private:
  std::string_view rest_;
};

bool has_annotations(amqp::Table headers) {
  for (const amqp::Field header : headers) {
    if (is_annotation(header.name)) return true;
  }
  return false;
}

/// Copies the publisher's annotations that are still in force, and returns the broker's headers.
[[gnu::noinline]] amqp::Table copy_annotations(Writer& writer, const Envelope& envelope,
                                               amqp::Table headers, bool own_deaths) {
  HeaderMatch match(headers);
  Buffer field;
  for (const Entry& entry : envelope.annotations.as_map().value_or(Map())) {
    const auto name = entry.key.as_text();
    if (name == annotation::kExchange || name == annotation::kRoutingKey) continue;
    const bool stays = add_annotation(field, entry) ? match.take(field)
                                                    : !(own_deaths && name == annotation::kDeaths);
    if (stays) writer.value(entry.key).value(entry.value);
  }
  if (!has_annotations(match.rest())) return {};
  std::string id;
  (void)id_as_text(envelope.property(Property::message_id), id, field, "x-message-id");
  match.take(field);
  (void)id_as_text(envelope.property(Property::correlation_id), id, field, "x-correlation-id");
  match.take(field);
  for (const Entry& entry : envelope.application_properties.as_map().value_or(Map())) {
    if (add_application_property(field, entry)) match.take(field);
  }
  return match.rest();
}

[[gnu::noinline]] void write_annotations(Writer& writer, amqp::Table headers, bool own_deaths) {
  for (const amqp::Field header : headers) {
    if (is_annotation(header.name)) write_annotation(writer, header, own_deaths);
  }
}

std::optional<std::uint32_t> ttl_of(const amqp::Properties& properties) {
  if (!properties.expiration) return std::nullopt;
  const std::string_view digits =
      properties.expiration->substr(properties.expiration->starts_with('+') ? 1 : 0);
  std::uint32_t ttl = UINT32_MAX;
  std::from_chars(digits.begin(), digits.end(), ttl);
  return ttl;
}

[[gnu::noinline]] void write_properties(Writer& writer, const amqp::Properties& properties) {
  writer.fields(number_of(Section::properties), [&] {
    write_id(writer, properties.message_id);
    writer.maybe(&Writer::binary, properties.user_id).null().null();
    properties.reply_to ? writer.string(queue_address(*properties.reply_to)) : writer.null();
    write_id(writer, properties.correlation_id);
    writer.maybe(&Writer::symbol, properties.content_type);
    writer.maybe(&Writer::symbol, properties.content_encoding).null();
    properties.timestamp ? writer.timestamp(milliseconds_of(*properties.timestamp)) : writer.null();
    writer.maybe(&Writer::string, properties.app_id);
  });
}

[[gnu::noinline]] void write_application_properties(Buffer& out, amqp::Table headers) {
  const std::size_t start = out.size();
  bool any = false;
  Writer writer(out);
  writer.descriptor(number_of(Section::application_properties)).map([&] {
    for (const auto [name, value] : headers) {
      if (is_annotation(name) || value.as_table() || value.as_array() || !is_utf8(name)) continue;
      write_converted(writer.string(name), value);
      any = true;
    }
  });
  if (!any) out.truncate(start);
}

Outgoing::Rest write_converted_bare(Buffer& out, const Outgoing& message,
                                    const amqp::Properties& properties) {
  write_converted_properties(out, properties);
  // A payload that is not at hand has to be taken at its word.
  const bool is_encoded =
      properties.type == kEncodedBodyType &&
      (message.payload.size() < message.payload_bytes || is_body(message.payload));
  if (!is_encoded)
    Writer(out).descriptor(number_of(Section::data)).binary_head(message.payload_bytes);
  return {message.payload_bytes};
}

}  // namespace

void write_converted_properties(Buffer& out, const amqp::Properties& properties) {
  if (properties.message_id || properties.user_id || properties.reply_to ||
      properties.correlation_id || properties.content_type || properties.content_encoding ||
      properties.timestamp || properties.app_id) {
    Writer writer(out);
    write_properties(writer, properties);
  }
  if (properties.headers) write_application_properties(out, *properties.headers);
}

Outgoing::Rest Outgoing::write_front(Buffer& out) const {
  const amqp::Properties view = amqp::view_properties(properties);
  const Envelope kept = Envelope::of(envelope.value_or(""));
  Writer writer(out);
  writer.fields(number_of(Section::header), [&] {
    writer.boolean(view.persistent()).maybe(&Writer::ubyte, view.priority);
    writer.maybe(&Writer::uint, ttl_of(view)).boolean(first_acquirer).uint(delivery_count);
  });
  writer.descriptor(number_of(Section::message_annotations)).map([&] {
    writer.symbol(annotation::kExchange).string(exchange);
    writer.symbol(annotation::kRoutingKey).string(routing_key);
    amqp::Table headers = view.headers.value_or(amqp::Table());
    if (!envelope) {
      if (view.type) writer.symbol(annotation::kType).string(*view.type);
    } else if (!headers.empty() || !kept.annotations.is_null()) {
      headers = copy_annotations(writer, kept, headers, own_deaths);
    }
    if (!headers.empty()) write_annotations(writer, headers, own_deaths);
  });
  if (!envelope) return write_converted_bare(out, *this, view);
  Framing framing(kept.framing);
  const auto data = framing.next();
  out.append({kept.bare.data(), framing.rest().data()});
  return {data ? std::min(data->size, payload_bytes) : payload_bytes, framing.rest()};
}

[[gnu::flatten]] void Outgoing::write(Buffer& out) const {
  const Rest rest = write_front(out);
  out.append(payload.substr(0, rest.piece_bytes));
  if (rest.framing.empty()) return;
  std::string_view left = payload.substr(rest.piece_bytes);
  Framing framing(rest.framing);
  while (const auto data = framing.next()) {
    const std::string_view piece = left.substr(0, data->size);
    out.append(data->start);
    out.append(piece);
    left.remove_prefix(piece.size());
  }
  out.append(framing.rest());
}

}  // namespace waybill::amqp10
