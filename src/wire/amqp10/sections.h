#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/amqp10/value.h"
#include "wire/amqp10/writer.h"

namespace waybill::amqp10 {

/// The parts of a message, by their descriptors and in the order in which they come.
enum class Section : std::uint8_t {
  none = 0,
  header = 0x70,
  delivery_annotations,
  message_annotations,
  properties,
  application_properties,
  data,
  sequence,
  value,
  footer,
};

/// The fields of the properties section, in order.
enum class Property : std::uint8_t {
  message_id,
  user_id,
  to,
  subject,
  reply_to,
  correlation_id,
  content_type,
  content_encoding,
  absolute_expiry_time,
  creation_time,
  group_id,
  group_sequence,
  reply_to_group_id,
};

/// The specification's name, such as "reply-to", read as a field.
[[nodiscard]] std::optional<Property> property_named(std::string_view name);

[[nodiscard]] constexpr std::uint8_t number_of(Section section) {
  return static_cast<std::uint8_t>(section);
}

/// For a descriptor in any encoding.
[[nodiscard]] Section section_described_by(const Value& descriptor);

[[nodiscard]] inline Section section_of(const Value& value) {
  const std::string_view prefix = value.prefix;
  if (prefix.size() == 3 && prefix[1] == static_cast<char>(Code::ulong8)) [[likely]] {
    const auto section = static_cast<Section>(prefix[2]);
    return section >= Section::header && section <= Section::footer ? section : Section::none;
  }
  // With a copy, so that `value` can stay in registers.
  return section_described_by(Value{.prefix = prefix}.descriptor());
}

/// Whether the bytes are one or more body sections, and perhaps a footer. It looks at no more
/// sections than a message may have.
[[nodiscard]] bool is_body(std::string_view bytes);

/// Whether they are a footer or nothing.
[[nodiscard]] bool is_footer(std::string_view bytes);

inline constexpr std::size_t kBodySectionsMax = 1U << 16U;

/// What is kept of a message beside its payload: its own bytes from the message annotations on,
/// with the payload cut out. The payload is the contents of the data sections, joined. Of a message
/// with another kind of body it is the body sections and the footer, as they are.
struct Envelope {
  Value annotations;  ///< Each is null if the message lacks that section.
  Value properties;
  Value application_properties;
  std::string_view bare;     ///< The bytes of the last two.
  std::string_view framing;  ///< The start of each data section, and then the footer.

  /// Safe on any bytes.
  [[nodiscard]] static Envelope of(std::string_view bytes) {
    Envelope envelope;
    const char* bare = bytes.data();
    while (!bytes.empty()) {
      Reader reader(bytes);
      const Value start = reader.constructor();
      const Section section = section_of(start);
      if (section < Section::message_annotations || section >= Section::data) break;
      const Value value = reader.payload(start);
      bytes = reader.rest();
      if (section == Section::message_annotations) {
        envelope.annotations = value;
        bare = bytes.data();
      } else {
        (section == Section::properties ? envelope.properties : envelope.application_properties) =
            value;
      }
    }
    envelope.bare = {bare, bytes.data()};
    envelope.framing = bytes;
    return envelope;
  }

  /// Whether it is well formed, and goes with that payload.
  [[nodiscard]] bool fits(std::string_view payload) const;

  [[nodiscard]] Value property(Property which) const;

  /// The bytes of an envelope that differs from this in one property.
  [[nodiscard]] std::string with_property(Property which, const Value& value) const;
  /// The same with these encoded keys and values first, in place of those of the same keys.
  [[nodiscard]] std::string with_annotations(std::string_view entries) const;
  /// The same for another payload, and without the footer. The payload goes in one data section,
  /// unless both it and the earlier one are encoded sections.
  [[nodiscard]] std::string with_payload(std::string_view payload) const;
};

/// Reads an envelope's `framing`.
class Framing {
 public:
  struct Data {
    std::string_view start;  ///< Its descriptor, code and size.
    std::uint32_t size = 0;
  };

  explicit Framing(std::string_view bytes) : rest_(bytes) {}

  /// Empty after the last data section.
  [[nodiscard]] std::optional<Data> next() {
    Reader reader(rest_);
    const Value start = reader.constructor();
    if (!start.as_binary() || section_of(start) != Section::data) return std::nullopt;
    amqp::Reader bytes(reader.rest());
    const std::uint32_t size = start.code == Code::binary8 ? bytes.u8() : bytes.u32();
    if (!bytes.ok()) return std::nullopt;
    const Data data{{rest_.data(), bytes.rest().data()}, size};
    rest_ = bytes.rest();
    return data;
  }
  /// After the last, this is the footer.
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

/// Encoded keys and values: those of `newer`, and then those of `older` that have other keys.
[[nodiscard]] std::string merged_entries(std::string_view newer, std::string_view older);

}  // namespace waybill::amqp10
