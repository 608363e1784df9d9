#include "wire/amqp10/outgoing.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "wire/amqp091/names.h"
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
amqp::Table copy_annotations(Writer& writer, const Envelope& envelope, amqp::Table headers,
                             bool own_deaths) {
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

/// All but the two that every delivery has. Returns how many keys and values those are.
[[gnu::noinline]] std::uint32_t write_more_annotations(Buffer& out, const Outgoing& message,
                                                       amqp::Table headers) {
  Writer writer(out);
  if (message.envelope) {
    headers =
        copy_annotations(writer, Envelope::of(*message.envelope), headers, message.own_deaths);
  } else if (const auto type = amqp::view_properties(message.properties).type) {
    writer.symbol(annotation::kType).string(*type);
  }
  for (const amqp::Field header : headers) {
    if (is_annotation(header.name)) write_annotation(writer, header, message.own_deaths);
  }
  return writer.count();
}

/// The properties that every delivery needs, which are quicker to read than all.
struct Essentials {
  amqp::Table headers;
  bool durable = false;
  std::optional<std::uint8_t> priority;
  std::string_view expiration;
  bool has_type = false;

  explicit Essentials(std::string_view properties) {
    using namespace amqp::property_flag;
    amqp::Reader reader(properties);
    const std::uint16_t flags = reader.u16();
    const auto has = [flags](std::uint16_t flag) { return (flags & flag) != 0; };
    const auto text = [&](std::uint16_t flag) { return has(flag) ? reader.short_string() : ""; };
    text(kContentType);
    text(kContentEncoding);
    if (has(kHeaders)) headers = amqp::Table(reader.long_string());
    durable = has(kDeliveryMode) && reader.u8() == amqp::kDeliveryModePersistent;
    if (has(kPriority)) priority = reader.u8();
    text(kCorrelationId);
    text(kReplyTo);
    expiration = text(kExpiration);
    has_type = has(kType);
  }
};

[[gnu::noinline]] std::uint32_t ttl_of(std::string_view expiration) {
  const std::string_view digits = expiration.substr(expiration.starts_with('+') ? 1 : 0);
  std::uint32_t ttl = UINT32_MAX;
  std::from_chars(digits.begin(), digits.end(), ttl);
  return ttl;
}

/// Writes the start of a delivery into room that is reserved once, as a `Writer` cannot.
class FrontWriter {
 public:
  /// With the longest exchange and routing key.
  static constexpr std::size_t kBytesMax = 80 + (2 * amqp::kShortStringMax);

  explicit FrontWriter(char* room) : at_(room) {}

  [[nodiscard]] char* end() const { return at_; }

  void header(const Outgoing& message, const Essentials& essentials) {
    constexpr std::uint8_t kFields = 5;
    start(Section::header, Code::list8);
    char* size = at_++;
    put(kFields, essentials.durable ? Code::true0 : Code::false0);
    essentials.priority ? put(Code::ubyte, *essentials.priority) : put(Code::null);
    essentials.expiration.empty() ? put(Code::null) : uint(ttl_of(essentials.expiration));
    put(message.first_acquirer ? Code::true0 : Code::false0);
    uint(message.delivery_count);
    *size = static_cast<char>(at_ - size - 1);
  }

  /// Returns where the size and the count of their map go.
  char* first_annotations(const Outgoing& message) {
    start(Section::message_annotations, Code::map32);
    char* size = std::exchange(at_, at_ + (2 * sizeof(std::uint32_t)));
    text(Code::symbol8, annotation::kExchange);
    text(Code::string8, message.exchange);
    text(Code::symbol8, annotation::kRoutingKey);
    text(Code::string8, message.routing_key);
    return size;
  }

 private:
  void put(auto... bytes) { ((*at_++ = static_cast<char>(bytes)), ...); }
  void start(Section section, Code code) { put(Code::described, Code::ulong8, section, code); }
  void uint(std::uint32_t value) {
    if (value == 0) return put(Code::uint0);
    put(Code::uint32);
    amqp::store(std::exchange(at_, at_ + sizeof value), value);
  }
  void text(Code code, std::string_view bytes) {
    put(code, std::min(bytes.size(), amqp::kShortStringMax));
    at_ += bytes.copy(at_, amqp::kShortStringMax);
  }

  char* at_;
};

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

/// Whether the broker has acted on that application property, and removed its header. Passed on
/// with a copy of the message, it would act again.
bool is_used_up(const Entry& property, amqp::Table headers) {
  const std::string_view name = property.key.as_text().value_or("");
  Buffer header;
  return (name == amqp::header::kPublishId || name == amqp::header::kDeliveryDelay ||
          name.starts_with("x-schedule-")) &&
         !headers.find(name) && add_application_property(header, property);
}

[[gnu::noinline]] void write_kept_bare(Buffer& out, const Envelope& kept, amqp::Table headers) {
  const Map properties = kept.application_properties.as_map().value_or(Map());
  bool any_used_up = false;
  for (const Entry& property : properties) any_used_up |= is_used_up(property, headers);
  if (!any_used_up) return out.append(kept.bare);
  Writer writer(out);
  if (kept.properties.is_described()) writer.value(kept.properties);
  writer.descriptor(number_of(Section::application_properties)).map([&] {
    for (const Entry& property : properties) {
      if (!is_used_up(property, headers)) writer.value(property.key).value(property.value);
    }
  });
}

[[gnu::noinline]] void write_converted_bare(Buffer& out, const Outgoing& message) {
  const amqp::Properties properties = amqp::view_properties(message.properties);
  write_converted_properties(out, properties);
  // A payload that is not at hand has to be taken at its word.
  const bool is_encoded =
      properties.type == kEncodedBodyType &&
      (message.payload.size() < message.payload_bytes || is_body(message.payload));
  if (is_encoded) return;
  Writer(out).descriptor(number_of(Section::data)).binary_head(message.payload_bytes);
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
  const Essentials essentials(properties);
  const Envelope kept = Envelope::of(envelope.value_or(""));
  char* room = out.reserve(FrontWriter::kBytesMax);
  FrontWriter front(room);
  front.header(*this, essentials);
  const std::size_t size_at = front.first_annotations(*this) - out.data();
  out.commit(front.end() - room);
  std::uint32_t count = 4;
  if (!essentials.headers.empty() || essentials.has_type || !kept.annotations.is_null()) {
    count += write_more_annotations(out, *this, essentials.headers);
  }
  char* size = out.data() + size_at;
  amqp::store(size, static_cast<std::uint32_t>(out.size() - size_at - sizeof count));
  amqp::store(size + sizeof count, count);
  if (!envelope) {
    write_converted_bare(out, *this);
    return {payload_bytes};
  }
  Framing framing(kept.framing);
  const auto data = framing.next();
  const bool has_properties = !kept.application_properties.is_null();
  if (has_properties) write_kept_bare(out, kept, essentials.headers);
  out.append({has_properties ? kept.framing.data() : kept.bare.data(), framing.rest().data()});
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
