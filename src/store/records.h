#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "store/bytes.h"
#include "store/formats.h"
#include "store/types.h"

/// The layout of the log, which docs/storage-format.md describes.
namespace waybill::store {

/// A batch is what one sync makes safe. After a crash it is there wholly or not at all.
struct BatchHeader {
  enum Flags : std::uint16_t {
    kEndsSegment = 1,
    kEndMark = 2,  ///< Not a batch: shows that all before it was synced, until overwritten.
    kJoined = 4,   ///< Shared its sync with the batch before it, so it proves nothing about that.
  };

  std::uint64_t log_id = 0;  ///< Random and secret, so that no message body can pose as a batch.
  Offset offset{};           ///< Its own, so that stale bytes in a recycled segment cannot either.
  std::uint32_t epoch = 0;
  std::uint32_t records_second_checksum = 0;
  std::uint16_t version = kFormatVersion;
  std::uint16_t flags = 0;
  std::uint32_t records_bytes = 0;
  std::uint32_t records_checksum = 0;
  std::uint32_t checksum = 0;
};

/// The end mark that follows `offset` of a log.
[[nodiscard]] BatchHeader end_mark(std::uint64_t log_id, Offset offset, std::uint16_t version);

enum class RecordType : std::uint32_t {
  message = 1,   ///< MessageHeader, a Target for each copy, and the content.
  removal = 2,   ///< Removal, which ends before `body_segment` if that is 0.
  entry = 3,     ///< Row
  key = 4,       ///< Row
  attempts = 5,  ///< Attempts
  purge = 6,     ///< Purge, and the MessageIds in its range that it spares.
  swept = 7,     ///< Swept
  close = 8,     ///< The ListId that will not be used again.
  define = 9,    ///< A name and a value, as texts. An empty value removes the name.
  start = 10,    ///< Empty. The broker may have delivered messages from here on.
  stop = 11,     ///< TakenMarks. Until the next start, nothing else has been delivered.
  head = 12,     ///< Like `message`, with the Offset of a `body` before the content, and no body.
  body = 13,     ///< BodyHeader, and a body.
  next_id = 14,  ///< A MessageId. No later message has a lower one.
};

struct RecordHeader {
  RecordType type{};
  std::uint32_t bytes = 0;  ///< Of the whole record.
};

struct MessageHeader {
  RecordHeader record;
  std::uint32_t checksum = 0;  ///< Of all that follows it, for reads that bypass the batch.
  std::uint32_t copies = 0;
  MessageId first_id{};  ///< The copies have consecutive ids.
  std::uint32_t body_bytes = 0;
  std::uint32_t content_start = 0;  ///< In the record. Scratch records leave the targets out.

  /// Whether it is of a message, and its sizes fit together. No checksum covers its type and size.
  [[nodiscard]] bool is_consistent(bool has_targets = true) const;
};

/// Its ids are those of the first `head` that named it. Later ones are found by `body_key`.
struct BodyHeader {
  MessageHeader message;
  Offset offset{};  ///< Its own, since no id tells a reader that it has found the right body.
};

/// Whether the record starts with a MessageHeader, and so has a checksum of its own.
constexpr bool is_of_message(RecordType type) {
  return type == RecordType::message || type == RecordType::head || type == RecordType::body;
}

/// Where one of a message's records is, and what a reader must find there.
struct RecordAddress {
  Offset offset{};
  std::uint32_t bytes = 0;
  MessageId id{};  ///< None for a body.

  [[nodiscard]] static RecordAddress of(const Row& row) {
    return {row.offset, row.record_bytes, row.id};
  }
  [[nodiscard]] static RecordAddress of_body(Offset body, std::uint32_t body_bytes) {
    return {body, static_cast<std::uint32_t>(sizeof(BodyHeader) + body_bytes)};
  }
  /// Looks only at the header, and not at the checksum.
  [[nodiscard]] bool is_of(const char* record) const {
    if (id == MessageId{}) return load<BodyHeader>(record).offset == offset;
    const auto header = load<MessageHeader>(record);
    return id - header.first_id < header.copies && header.content_start <= bytes;
  }
};

struct Target {
  ListId list{};
  std::int64_t rank = 0;
  std::int64_t stamp = 0;
};

/// Ends consecutive ids of one list whose records lie in one segment.
struct Removal {
  ListId list{};
  MessageId first_id{};
  Offset segment{};
  std::uint64_t record_bytes = 0;
  std::uint64_t body_bytes = 0;
  std::uint32_t count = 0;
  std::uint32_t purged = 0;  ///< 1 if a purge has already taken them off the list's count.
  Offset body_segment{};     ///< Where their bodies lie, if those are kept apart.
};

struct Attempts {
  MessageId id{};
  std::uint64_t count = 0;
};

struct TakenMark {
  ListId list{};
  MessageId through{};
};

struct Tally {
  std::uint64_t count = 0;
  std::uint64_t body_bytes = 0;

  Tally& operator+=(const Tally& other) {
    count += other.count;
    body_bytes += other.body_bytes;
    return *this;
  }
  Tally& operator-=(const Tally& other) {
    count -= other.count;
    body_bytes -= other.body_bytes;
    return *this;
  }
};

/// Hides a list's ids from `first_id` up to `end_id` at once. They are removed later, in slices.
struct Purge {
  ListId list{};
  MessageId first_id{};
  MessageId end_id{};
  Tally durable;
};

/// What follows a Purge in its record.
inline std::vector<MessageId> read_spared(Decoder& in) {
  std::vector<MessageId> spared;
  while (!in.done()) spared.push_back(in.value<MessageId>());
  return spared;
}

/// The list's oldest purge, which has that `end_id`, has been swept up.
struct Swept {
  ListId list{};
  MessageId end_id{};
};

/// The bytes of a Row or a Removal in the log. Its last field is left out if it is 0.
template <Stored T>
std::string_view trimmed_bytes_of(const T& value) {
  const std::string_view all = bytes_of(value);
  const std::string_view front = all.substr(0, sizeof value - sizeof(Offset));
  return load<Offset>(front.end()) == Offset{} ? front : all;
}

template <Stored T>
T read_trimmed(Decoder& in) {
  std::array<char, sizeof(T)> bytes{};
  const auto size = in.rest().size() < sizeof(T) ? sizeof(T) - sizeof(Offset) : sizeof(T);
  in.take(size).copy(bytes.data(), size);
  return load<T>(bytes.data());
}

inline std::uint32_t message_checksum(std::string_view record) {
  return checksum(record.substr(offsetof(MessageHeader, copies)));
}

/// Fills in the checksum of each message among `records`. It is left until they leave memory, so
/// that the owning thread does not pay for it.
void seal_messages(std::span<char> records);

/// Calls `visit(type, offset, record)` for each of `records`, which start at `offset`.
template <typename Visit>
void for_each_record(std::string_view records, Offset offset, std::string_view source,
                     const Visit& visit) {
  Decoder in(records, source);
  while (!in.done()) {
    const auto header = Decoder(in).value<RecordHeader>();
    if (header.bytes < sizeof header) in.malformed();
    visit(header.type, offset, in.take(header.bytes));
    offset = offset + header.bytes;
  }
}

}  // namespace waybill::store
