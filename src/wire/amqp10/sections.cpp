#include "wire/amqp10/sections.h"

#include <algorithm>
#include <array>
#include <set>

namespace waybill::amqp10 {
namespace {

constexpr std::array<std::string_view, 9> kSectionSymbols{"amqp:header:list",
                                                          "amqp:delivery-annotations:map",
                                                          "amqp:message-annotations:map",
                                                          "amqp:properties:list",
                                                          "amqp:application-properties:map",
                                                          "amqp:data:binary",
                                                          "amqp:amqp-sequence:list",
                                                          "amqp:amqp-value:*",
                                                          "amqp:footer:map"};

constexpr std::array<std::string_view, 13> kPropertyNames{
    "message-id",       "user-id",          "to",
    "subject",          "reply-to",         "correlation-id",
    "content-type",     "content-encoding", "absolute-expiry-time",
    "creation-time",    "group-id",         "group-sequence",
    "reply-to-group-id"};

void copy_section(Writer& writer, const Value& section) {
  if (section.is_described()) writer.value(section);
}

}  // namespace

std::optional<Property> property_named(std::string_view name) {
  const auto* found = std::ranges::find(kPropertyNames, name);
  if (found == kPropertyNames.end()) return std::nullopt;
  return static_cast<Property>(found - kPropertyNames.begin());
}

Section section_described_by(const Value& descriptor) {
  for (std::size_t index = 0; index < kSectionSymbols.size(); ++index) {
    const std::size_t number = number_of(Section::header) + index;
    if (descriptor.as_unsigned() == number || descriptor.as_symbol() == kSectionSymbols[index]) {
      return static_cast<Section>(number);
    }
  }
  return Section::none;
}

bool is_footer(std::string_view bytes) {
  Reader reader(bytes);
  return bytes.empty() || (section_of(reader.next()) == Section::footer && reader.at_end());
}

bool is_body(std::string_view bytes) {
  Reader reader(bytes);
  for (std::size_t count = 0; count <= kBodySectionsMax; ++count) {
    const Value value = reader.next();
    const Section section = section_of(value);
    if (section < Section::data || (section == Section::data && !value.as_binary())) return false;
    if (section == Section::footer) return count > 0 && reader.at_end();
    if (reader.at_end()) return true;
  }
  return false;
}

bool Envelope::fits(std::string_view payload) const {
  if (!validate(annotations) || !validate(properties) || !validate(application_properties))
    return false;
  // A second section of a kind would hide the first from these checks.
  Buffer sections;
  Writer writer(sections);
  copy_section(writer, properties);
  copy_section(writer, application_properties);
  if (sections.view() != bare) return false;
  if (framing.empty()) return is_body(payload);
  Framing rest(framing);
  std::uint64_t payload_bytes = 0;
  while (const auto data = rest.next()) payload_bytes += data->size;
  return rest.rest() != framing && payload_bytes == payload.size() && is_footer(rest.rest());
}

Value Envelope::property(Property which) const {
  Items fields = properties.as_list().value_or(Items());
  fields.skip(static_cast<std::uint32_t>(which));
  return fields.next();
}

std::string Envelope::with_property(Property which, const Value& value) const {
  Buffer out;
  Writer writer(out);
  copy_section(writer, annotations);
  writer.fields(number_of(Section::properties), [&] {
    Items fields = properties.as_list().value_or(Items());
    for (std::size_t index = 0; index < kPropertyNames.size(); ++index) {
      const Value field = fields.next();
      writer.value(static_cast<Property>(index) == which ? value : field);
    }
  });
  copy_section(writer, application_properties);
  return std::string(out.view()).append(framing);
}

std::string Envelope::with_annotations(std::string_view entries) const {
  const std::string merged =
      merged_entries(entries, annotations.as_map().value_or(Map()).items().rest());
  Buffer out;
  Writer writer(out);
  writer.descriptor(number_of(Section::message_annotations)).map([&] {
    for (Reader reader(merged); !reader.at_end();) writer.value(reader.next());
  });
  return std::string(out.view()).append(bare).append(framing);
}

std::string Envelope::with_payload(std::string_view payload) const {
  Buffer out;
  Writer writer(out);
  copy_section(writer, annotations);
  out.append(bare);
  if (!framing.empty() || !is_body(payload)) {
    writer.descriptor(number_of(Section::data))
        .binary_head(static_cast<std::uint32_t>(payload.size()));
  }
  return std::string(out.view());
}

std::string merged_entries(std::string_view newer, std::string_view older) {
  std::set<std::string_view> keys;
  for (Reader reader(newer); !reader.at_end(); reader.next()) keys.insert(reader.next().raw);
  std::string merged(newer);
  for (Reader reader(older); !reader.at_end();) {
    const char* start = reader.rest().data();
    const Value key = reader.next();
    reader.next();
    if (reader.ok() && !keys.contains(key.raw)) merged.append(start, reader.rest().data());
  }
  return merged;
}

}  // namespace waybill::amqp10
