#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "broker/types.h"
#include "store/bytes.h"
#include "wire/amqp091/properties.h"

namespace waybill::broker {

/// How often a message has come back from consumers.
struct Tries {
  std::uint32_t attempts = 0;  ///< The returns that count towards the delivery limit.
  std::uint32_t returns = 0;

  bool operator==(const Tries&) const = default;
};

/// A message, as views of bytes that someone else owns. docs/storage-format.md has its layout.
struct Message {
  enum Flags : std::uint8_t {
    kExpires = 1,      ///< It has the `expiration` property.
    kRedelivered = 2,  ///< It was delivered before it came to this place.
    kOwnDeaths = 4,    ///< Its `x-death` was written by this broker, and not by its publisher.
    kMoved = 8,        ///< It is a dead letter, and not a publish.
    kNotes = 16,
    kRekeyed = 32,   ///< It was dead-lettered with a new key, so its `CC` no longer routes.
    kReplayed = 64,  ///< A replay sent it on, so it pushes nothing out after a delayed exchange.
  };

  /// What few messages need. Stored only if some of it is set.
  struct Notes {
    Tries tries;
    std::int64_t retry_at = 0;
    std::string_view hidden_keys;  ///< The BCC array, which dead-lettering routes by.
    std::string_view targets;      ///< An array: the only queues that a replay is meant for.

    [[nodiscard]] bool any() const {
      return (tries.attempts | tries.returns | static_cast<std::uint64_t>(retry_at) |
              hidden_keys.size() | targets.size()) != 0;
    }
  };

  std::string_view exchange;
  std::string_view routing_key;
  std::string_view properties;  ///< In wire form.
  std::string_view body;
  std::uint8_t flags = 0;
  Reason parked_for = Reason::none;
  Notes notes;

  [[nodiscard]] bool has(Flags flag) const { return (flags & flag) != 0; }
  [[nodiscard]] amqp::Properties parsed() const { return amqp::view_properties(properties); }

  [[nodiscard]] std::size_t encoded_size() const {
    return 4 + exchange.size() + routing_key.size() + properties.size() + body.size() +
           (notes.any() ? notes_size() : 0);
  }

  void encode(char* out) const {
    amqp::Cursor cursor{out};
    amqp::Writer writer(cursor);
    const bool noted = notes.any();
    writer.u8((flags & ~kNotes) | (noted ? kNotes : 0));
    writer.u8(static_cast<std::uint8_t>(parked_for));
    writer.short_string(exchange);
    writer.short_string(routing_key);
    if (noted) cursor = encode_notes(cursor);
    writer.bytes(properties);
    writer.bytes(body);
  }

  [[nodiscard]] static Message decode(std::string_view content, std::size_t body_bytes) {
    Message message;
    amqp::Reader reader(content);
    message.flags = reader.u8();
    message.parked_for = static_cast<Reason>(reader.u8());
    message.exchange = reader.short_string();
    message.routing_key = reader.short_string();
    if (message.has(kNotes)) reader = message.decode_notes(reader);
    message.properties = reader.bytes(reader.rest().size() - body_bytes);
    message.body = reader.rest();
    return message;
  }

 private:
  [[nodiscard]] std::size_t notes_size() const {
    return 24 + notes.hidden_keys.size() + notes.targets.size();
  }

  // By value, so that the caller's can stay in registers.
  [[nodiscard, gnu::noinline]] amqp::Cursor encode_notes(amqp::Cursor cursor) const;
  [[nodiscard, gnu::noinline]] amqp::Reader decode_notes(amqp::Reader reader);
};

/// The value of an `expiration` property. Empty unless it is a whole number of milliseconds
/// within the longest lifetime.
[[nodiscard]] std::optional<Duration> parse_expiration(std::string_view text);

}  // namespace waybill::broker
