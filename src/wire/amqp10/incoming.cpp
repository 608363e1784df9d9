#include "wire/amqp10/incoming.h"

#include <fmt/format.h>

#include "wire/amqp10/conversion.h"

namespace waybill::amqp10 {
namespace {

/// AMQP 0-9-1's properties with nothing but `delivery_mode` 2.
constexpr std::string_view kOnlyPersistent{"\x10\x00\x02", 3};

[[gnu::cold, gnu::noinline]] tl::unexpected<std::string> bad_message(std::string_view why) {
  return tl::unexpected(fmt::format("invalid message: {}", why));
}

[[gnu::cold, gnu::noinline]] tl::unexpected<std::string> too_much_beside_body() {
  return bad_message(fmt::format("its annotations, properties and footer take more than {} bytes",
                                 Incoming::kEnvelopeBytesMax));
}

/// Whether four bytes of size follow the code.
bool has_wide_size(Code code) {
  const unsigned half = static_cast<unsigned>(code) >> 4U;
  return half >= 0xA && (half & 1U) != 0;
}

std::optional<std::string_view> short_text_in(const Value& value) {
  return value.raw.size() <= amqp::kShortStringMax ? value.as_text() : std::nullopt;
}

}  // namespace

[[gnu::flatten]] std::optional<Incoming::Extent> Incoming::find_data(std::string_view start) {
  Reader reader(start);
  for (Section last = Section::none; last < Section::data;) {
    if (const auto data = Framing(reader.rest()).next()) {
      return Extent{start.size() - reader.rest().size() + data->start.size(), data->size};
    }
    const std::size_t offset = start.size() - reader.rest().size();
    const Value constructor = reader.constructor();
    const Section section = section_of(constructor);
    if (section <= std::exchange(last, section)) break;
    if ((section == Section::sequence || section == Section::value) &&
        has_wide_size(constructor.code)) {
      amqp::Reader bytes(reader.rest());
      const std::uint32_t size = bytes.u32();
      if (!bytes.ok()) break;
      return Extent{offset, start.size() - bytes.rest().size() - offset + size};
    }
    (void)reader.payload(constructor);
    if (!reader.ok()) break;
  }
  return std::nullopt;
}

[[gnu::flatten]] Parsed<void> Incoming::read(std::string_view message, int nesting_max) {
  auto body = read_front(message, nesting_max);
  if (!body) return tl::unexpected(std::move(body.error()));
  if (body->empty()) return bad_message("it has no body");
  Framing framing(*body);
  const auto data = framing.next();
  if (!data || data->size > framing.rest().size()) return take_as_encoded(*body);
  return read_data(data->start, framing.rest().substr(0, data->size),
                   framing.rest().substr(data->size));
}

Parsed<void> Incoming::read(std::string_view before, std::string_view data, std::string_view after,
                            int nesting_max) {
  return read_front(before, nesting_max).and_then([&](std::string_view start) -> Parsed<void> {
    if (start.empty()) {
      return take_as_encoded(after.empty() ? data : joined_payload_.assign(data).append(after));
    }
    const auto first = Framing(start).next();
    if (!first || first->start != start || first->size != data.size()) {
      return bad_message("it ends within its body");
    }
    return read_data(start, data, after);
  });
}

void Incoming::forget() {
  // Clearing them all would take a tenth of the time of a message that has only a header.
  if (std::exchange(has_more_than_header_, false)) {
    properties_ = {};
    to_ = subject_ = std::nullopt;
    headers_.clear();
  }
  properties_.delivery_mode = properties_.priority = std::nullopt;
  properties_.expiration = std::nullopt;
}

Parsed<std::string_view> Incoming::read_front(std::string_view message, int nesting_max) {
  forget();
  const char* kept = message.data();
  Reader reader(message);
  for (Section last = Section::none; !reader.at_end();) {
    const std::string_view rest = reader.rest();
    const Value start = reader.constructor();
    const Section section = section_of(start);
    if (section == Section::none) return bad_message("it has a value that is not a section");
    if (section == Section::footer) return bad_message("it has no body");
    if (section >= Section::data) {
      envelope_ = {kept, rest.data()};
      return rest;
    }
    if (section <= std::exchange(last, section))
      return bad_message("its sections are out of order");
    const Value value = reader.payload(start);
    if (!reader.ok()) return bad_message("it ends within a section");
    if (message.size() - reader.rest().size() > kEnvelopeBytesMax) return too_much_beside_body();
    if (section == Section::header) {
      // It is not kept, so only what is read of it matters.
      if (!value.as_list()) return bad_message("its header is not a list");
      read_header(Items(value));
    } else if (auto valid = read_section(section, {value.code, value.raw}, nesting_max); !valid) {
      return tl::unexpected(std::move(valid.error()));
    }
    if (section < Section::message_annotations) kept = reader.rest().data();
  }
  envelope_ = {kept, message.data() + message.size()};
  return std::string_view();
}

[[gnu::noinline, gnu::flatten]] Parsed<void> Incoming::read_section(Section section,
                                                                    const Value& value,
                                                                    int nesting_max) {
  has_more_than_header_ = true;
  if (auto valid = validate(value, nesting_max); !valid) return bad_message(valid.error());
  if (value.is_null() || section == Section::delivery_annotations) return {};
  if (section == Section::properties) {
    if (!value.as_list()) return bad_message("its properties are not a list");
    return read_properties(Items(value));
  }
  const auto map = value.as_map();
  if (!map) return bad_message("its annotations or application properties are not a map");
  if (section == Section::message_annotations) {
    read_annotations(*map);
  } else {
    for (const Entry& property : *map) add_application_property(headers_, property);
  }
  return {};
}

void Incoming::read_header(Items fields) {
  if (fields.next().as_bool() == true) properties_.delivery_mode = amqp::kDeliveryModePersistent;
  if (const auto priority = fields.next().as_unsigned()) {
    properties_.priority = static_cast<std::uint8_t>(std::min<std::uint64_t>(*priority, UINT8_MAX));
  }
  if (const auto ttl = fields.next().as_unsigned()) {
    properties_.expiration = expiration_ = std::to_string(*ttl);
  }
}

Parsed<void> Incoming::read_properties(Items fields) {
  if (fields.empty()) return {};
  properties_.message_id = id_as_text(fields.next(), message_id_, headers_, "x-message-id");
  // Whatever a consumer could take for a user's name has to be checked as one.
  const std::string_view user = fields.next().raw;
  if (user.size() > amqp::kShortStringMax) return bad_message("its user-id is over 255 bytes long");
  if (!user.empty()) properties_.user_id = user;
  to_ = fields.next().as_text();
  subject_ = fields.next().as_text();
  if (const auto address = fields.next().as_text()) {
    properties_.reply_to = reply_queue(*address, reply_to_);
  }
  if (fields.empty()) return {};
  properties_.correlation_id =
      id_as_text(fields.next(), correlation_id_, headers_, "x-correlation-id");
  properties_.content_type = short_text_in(fields.next());
  properties_.content_encoding = short_text_in(fields.next());
  fields.skip();
  if (const auto created = fields.next().as_timestamp()) {
    properties_.timestamp = std::max<std::int64_t>(*created, 0) / 1000;
  }
  properties_.app_id = short_text_in(fields.next());
  return {};
}

void Incoming::read_annotations(const Map& annotations) {
  for (const Entry& entry : annotations) {
    if (!add_annotation(headers_, entry) && entry.key.as_text() == annotation::kType) {
      properties_.type = short_text_in(entry.value);
    }
  }
}

Parsed<void> Incoming::read_data(std::string_view start, std::string_view data,
                                 std::string_view after) {
  payload_ = data;
  if (!after.empty()) return read_more_data(start, after);
  envelope_ = {envelope_.data(), envelope_.size() + start.size()};
  return finish();
}

[[gnu::noinline]] Parsed<void> Incoming::read_more_data(std::string_view start,
                                                        std::string_view after) {
  joined_envelope_.assign(envelope_).append(start);
  Framing framing(after);
  std::size_t count = 1;
  for (; const auto data = framing.next(); ++count) {
    if (data->size > framing.rest().size()) return bad_message("it ends within its body");
    if (count == kBodySectionsMax) return bad_message("its body has too many sections");
    if (count == 1) {
      joined_payload_.reserve(payload_.size() + after.size());
      joined_payload_ = payload_;
    }
    joined_envelope_ += data->start;
    joined_payload_ += framing.rest().substr(0, data->size);
    framing = Framing(framing.rest().substr(data->size));
  }
  if (!is_footer(framing.rest())) {
    // Some clients mix kinds of body, and RabbitMQ passes that on.
    joined_payload_ = std::string(start).append(payload_).append(after);
    return take_as_encoded(joined_payload_);
  }
  if (count > 1) payload_ = joined_payload_;
  envelope_ = joined_envelope_ += framing.rest();
  return finish();
}

[[gnu::noinline]] Parsed<void> Incoming::take_as_encoded(std::string_view body) {
  if (!is_body(body)) return bad_message("its body is malformed, or has too many sections");
  payload_ = body;
  properties_.type = kEncodedBodyType;
  has_more_than_header_ = true;
  return finish();
}

Parsed<void> Incoming::finish() {
  if (envelope_.size() > kEnvelopeBytesMax || headers_.size() > kEnvelopeBytesMax) {
    return too_much_beside_body();
  }
  if (!headers_.empty()) properties_.headers = amqp::Table(headers_.view());
  raw_properties_.clear();
  if (has_more_than_header_ || properties_.priority || properties_.expiration) {
    write_properties(raw_properties_, properties_);
  } else {
    raw_properties_.append(properties_.delivery_mode ? kOnlyPersistent : amqp::kNoProperties);
  }
  return {};
}

void Incoming::release() { const Incoming large = std::exchange(*this, {}); }

}  // namespace waybill::amqp10
