#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "broker/types.h"
#include "store/bytes.h"
#include "store/store.h"
#include "wire/amqp091/properties.h"

namespace waybill::broker {

/// How often a message has come back from consumers.
struct Tries {
  static constexpr std::uint32_t kReturnsMax = (1U << 20U) - 1;
  static constexpr std::uint32_t kNacksMax = (1U << 12U) - 1;

  std::uint32_t attempts = 0;  ///< The returns that count towards the delivery limit.
  std::uint32_t returns : 20 = 0;
  std::uint32_t nacks : 12 = 0;  ///< Of the attempts.

  /// What AMQP 1.0 calls the delivery count.
  [[nodiscard]] std::uint32_t failures() const {
    return attempts - std::min<std::uint32_t>(attempts, nacks);
  }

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
    kMoreNotes = 128,
  };

  /// The protocol that it came by. Stored on disk by number.
  enum class Format : std::uint8_t { amqp091 = 0, amqp10 = 1 };

  /// Keeps what an edit has made anew.
  struct Edited {
    std::string properties;
    std::string envelope;
  };

  /// What few messages need. Stored only if some of it is set.
  struct Notes {
    Tries tries;
    std::int64_t retry_at = 0;     ///< For a recurring message, its next run.
    std::string_view hidden_keys;  ///< The BCC array, which dead-lettering routes by.
    std::string_view targets;      ///< An array: the only queues that a replay is meant for.
    MessageId first_id{};  ///< The id that it had before a retry or parking gave it another.
    std::string_view annotations;  ///< A field table that the broker keeps beside the message.

    [[nodiscard]] bool any() const {
      return (std::bit_cast<std::uint64_t>(tries) | static_cast<std::uint64_t>(retry_at) |
              hidden_keys.size() | targets.size() | raw(first_id) | annotations.size()) != 0;
    }
    /// What lasts when a message starts afresh, as a dead letter or by a replay.
    [[nodiscard]] Notes lasting() const {
      return {.hidden_keys = hidden_keys, .annotations = annotations};
    }
  };

  std::string_view exchange;
  std::string_view routing_key;
  /// In AMQP 0-9-1's wire form, whatever the `format`: the one view that the broker reads and
  /// edits.
  std::string_view properties;
  store::Body body;  ///< Its bytes are left out where only the head was read.
  std::uint8_t flags = 0;
  Reason parked_for = Reason::none;
  Format format = Format::amqp091;
  bool damaged = false;  ///< It has just failed its checksum, and is only good for parking.
  Notes notes;
  std::string_view envelope;  ///< For AMQP 1.0, what makes `body` the message that was sent.

  [[nodiscard]] bool has(Flags flag) const { return (flags & flag) != 0; }
  [[nodiscard]] amqp::Properties parsed() const { return amqp::view_properties(properties); }

  /// As it starts again after a replay, or in the queue that an operator has moved it to.
  [[nodiscard]] Message afresh() const {
    Message fresh = *this;
    fresh.flags &= ~kRedelivered;
    fresh.parked_for = Reason::none;
    fresh.notes = notes.lasting();
    return fresh;
  }

  /// Adds copies of it to the store, and returns the row of the first.
  Row add_to(store::Store& store, std::span<const store::Copy> copies, bool durable) const {
    const auto added = store.add(copies, durable, head_size(), body);
    encode_head(added.head);
    Row first;
    copy_fields(added.first, first);
    return first;
  }

  /// `content` has been read from `row`, and was not deferred.
  [[nodiscard]] static Message decode(const store::Content& content, const Row& row) {
    Message message;
    message.body.size = row.body_bytes;
    message.body.bytes = content.body;
    message.body.stored = row.body;
    const bool parses = message.decode_head(content.head);
    if (content.state != store::Content::State::sound) [[unlikely]] {
      message.salvage(parses);
    }
    return message;
  }

  [[nodiscard]] std::size_t head_size() const {
    return 4 + exchange.size() + routing_key.size() + properties.size() +
           (notes.any() ? notes_size() : 0) + (format == Format::amqp10 ? 4 + envelope.size() : 0);
  }

  void encode_head(char* out) const {
    amqp::Cursor cursor{out};
    amqp::Writer writer(cursor);
    const bool noted = notes.any();
    constexpr int kAllNotes = kNotes | kMoreNotes;
    writer.u8((flags & ~kAllNotes) | (noted ? kAllNotes : 0));
    writer.u8(static_cast<std::uint8_t>(parked_for) | (static_cast<std::uint8_t>(format) << 4U));
    writer.short_string(exchange);
    writer.short_string(routing_key);
    if (noted) cursor = encode_notes(cursor);
    if (format == Format::amqp10) writer.long_string(envelope);
    writer.bytes(properties);
  }

 private:
  /// False if the bytes end too soon.
  bool decode_head(std::string_view head) {
    amqp::Reader reader(head);
    flags = reader.u8();
    const std::uint8_t format_and_reason = reader.u8();
    format = static_cast<Format>(format_and_reason >> 4U);
    parked_for = static_cast<Reason>(format_and_reason & 15U);
    exchange = reader.short_string();
    routing_key = reader.short_string();
    if (has(kNotes)) reader = decode_notes(reader);
    if (format == Format::amqp10) envelope = reader.long_string();
    properties = reader.rest();
    return reader.ok();
  }
  [[gnu::noinline]] void salvage(bool head_parses);

  [[nodiscard]] std::size_t notes_size() const {
    return 36 + notes.hidden_keys.size() + notes.targets.size() + notes.annotations.size();
  }

  // By value, so that the caller's can stay in registers.
  [[nodiscard, gnu::noinline]] amqp::Cursor encode_notes(amqp::Cursor cursor) const;
  [[nodiscard, gnu::noinline]] amqp::Reader decode_notes(amqp::Reader reader);
};

/// The store's count, which is kept while a message is requeued in place, or else its own.
[[nodiscard]] inline Tries tries_of(const store::Store& store, const Row& row,
                                    const Message& message) {
  const auto later = store.attempts(row.id);
  return later > 0U ? std::bit_cast<Tries>(*later) : message.notes.tries;
}

/// Reads what a move needs, which leaves out a large body. Empty if the read was deferred. Valid
/// until the next read.
[[nodiscard]] std::optional<Message> read_head(store::Store& store, const Row& row, IfCold if_cold);
/// The same for the front of a list, whose next rows are then fetched too.
[[nodiscard]] std::optional<Message> read_front(store::Store& store, const store::List& list,
                                                const Row& row);
/// For a message that is about to be stored with another durability, which cannot share its body.
/// Reads that into `storage`, and may wait for the disk. False if the body is damaged.
[[nodiscard]] bool load_body(store::Store& store, Message& message, std::string& storage);

/// The value of an `expiration` property. Empty unless it is a whole number of milliseconds
/// within the longest lifetime.
[[nodiscard]] std::optional<Duration> parse_expiration(std::string_view text);

}  // namespace waybill::broker
