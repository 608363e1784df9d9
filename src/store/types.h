#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <limits>

namespace waybill {

using Duration = std::chrono::microseconds;
using WallTime = std::chrono::sys_time<Duration>;

inline constexpr WallTime kNever = WallTime::max();

constexpr std::int64_t ticks(WallTime time) { return time.time_since_epoch().count(); }
constexpr WallTime time_of(std::int64_t count) { return WallTime{Duration{count}}; }

}  // namespace waybill

namespace waybill::store {

/// Names one message in one list. Ids start at 1, only grow, and are never used for another
/// durable message.
enum class MessageId : std::uint64_t {};
inline constexpr MessageId kFirstId{1};

constexpr std::uint64_t raw(MessageId id) { return static_cast<std::uint64_t>(id); }
constexpr MessageId operator+(MessageId id, std::uint64_t count) {
  return MessageId{raw(id) + count};
}
constexpr MessageId operator-(MessageId id, std::uint64_t count) {
  return MessageId{raw(id) - count};
}
constexpr std::uint64_t operator-(MessageId later, MessageId earlier) {
  return raw(later) - raw(earlier);
}
constexpr MessageId& operator++(MessageId& id) { return id = id + 1; }
constexpr std::uint64_t format_as(MessageId id) { return raw(id); }

/// Names an ordered set of messages. The store gives the number no meaning, but for one bit.
enum class ListId : std::uint64_t {};

/// Set for a list whose ranks are hashes, and are looked up one by one. See `List::with_rank`.
inline constexpr std::uint64_t kHashedListBit = 1U << 15U;

/// Where a record was first written. It stays valid when compaction moves the record.
///
/// In the log this is the segment's number and, in the low 32 bits, the position in it. With the
/// top bit set it is a position in scratch space, which holds transient messages.
enum class Offset : std::uint64_t {};

inline constexpr std::uint64_t kScratchBit = 1ULL << 63U;
inline constexpr std::uint64_t kLogSegmentSpan = 1ULL << 32U;
inline constexpr std::uint64_t kScratchSegmentSpan = 1ULL << 18U;

constexpr std::uint64_t raw(Offset offset) { return static_cast<std::uint64_t>(offset); }
constexpr std::uint64_t raw(ListId list) { return static_cast<std::uint64_t>(list); }
constexpr bool is_hashed(ListId list) { return (raw(list) & kHashedListBit) != 0; }
constexpr Offset operator+(Offset offset, std::uint64_t bytes) {
  return Offset{raw(offset) + bytes};
}
constexpr std::uint64_t operator-(Offset later, Offset earlier) {
  return raw(later) - raw(earlier);
}
constexpr bool in_scratch(Offset offset) { return (raw(offset) & kScratchBit) != 0; }

/// The start of the segment that holds `offset`.
constexpr Offset segment_of(Offset offset) {
  return Offset{raw(offset) & ~((in_scratch(offset) ? kScratchSegmentSpan : kLogSegmentSpan) - 1)};
}
constexpr std::uint64_t position_of(Offset offset) { return offset - segment_of(offset); }

/// A message's place in its list: by rank, then in the order of arrival.
struct Place {
  std::int64_t rank = std::numeric_limits<std::int64_t>::min();
  MessageId id{};

  /// One number in the same order, which compares without a branch.
  [[nodiscard, gnu::always_inline]] constexpr __int128_t order() const {
    return (__int128_t{rank} << 64U) | raw(id);
  }
  [[gnu::always_inline]] friend constexpr auto operator<=>(const Place& left, const Place& right) {
    return left.order() <=> right.order();
  }
  friend constexpr bool operator==(const Place&, const Place&) = default;
};

inline constexpr Place kLastPlace{std::numeric_limits<std::int64_t>::max(), MessageId{~0ULL}};

/// What an index knows of a message: enough to order, count and find it. Other kinds of entry
/// have types of their own, and are encoded as rows only to be stored.
struct Row {
  ListId list{};
  std::int64_t rank = 0;
  MessageId id{};
  Offset offset{};
  std::uint32_t record_bytes = 0;
  std::uint32_t body_bytes = 0;
  std::int64_t stamp = 0;  ///< The owner's to use, where it needs no read of the message.
  Offset body{};           ///< Of the record of its body, if that is kept apart from the rest.

  [[nodiscard]] constexpr Place place() const { return {rank, id}; }
  [[nodiscard]] constexpr bool durable() const { return !in_scratch(offset); }
  [[nodiscard]] constexpr bool has_body_apart() const { return body != Offset{}; }
  /// Whether its body was written for an earlier listing of the message.
  [[nodiscard]] constexpr bool reuses_body() const { return has_body_apart() && body < offset; }
};

/// For a row that has just been built: a plain copy would wait until its stores, and all before
/// them, have reached the cache.
[[gnu::always_inline]] constexpr void copy_fields(const Row& from, Row& to) {
  to.list = from.list;
  to.rank = from.rank;
  to.id = from.id;
  to.offset = from.offset;
  to.record_bytes = from.record_bytes;
  to.body_bytes = from.body_bytes;
  to.stamp = from.stamp;
  to.body = from.body;
}

/// The order of rows in an index file.
struct RowKey {
  ListId list{};
  Place place;

  friend constexpr auto operator<=>(const RowKey&, const RowKey&) = default;
};

constexpr RowKey key_of(const Row& row) { return {row.list, row.place()}; }

struct RowOrder {
  [[gnu::flatten]] constexpr bool operator()(const Row& left, const Row& right) const {
    return key_of(left) < key_of(right);
  }
};

/// What a read does when its bytes are not in memory.
enum class IfCold : std::uint8_t {
  wait,   ///< Reads from the disk on this thread.
  defer,  ///< Gives up, and has another thread fetch them. The caller tries again on a later turn.
};

}  // namespace waybill::store
