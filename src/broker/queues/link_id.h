#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "broker/message.h"

/// What a broker does for a consumer that is a link. See `amqp::kLinkName`.
namespace waybill::broker {

/// A mark of four bytes, and three numbers.
using LinkId = std::array<char, 4 + (3 * sizeof(std::uint64_t))>;

[[nodiscard]] inline amqp::Value value_of(const LinkId& id) {
  return {amqp::FieldType::bytes, {id.data(), id.size()}};
}

/// For a message whose source gives it no id that sets it apart: `name` does, within `scope`.
[[nodiscard]] LinkId make_link_id(std::uint64_t scope, std::string_view name);

/// The properties with an `x-publish-id` that names this message for good, through requeues,
/// retries, restarts and failovers. Requires that it is committed or transient, since a crash may
/// otherwise give its id to another. They also have an AMQP 1.0 message's `kEnvelopeHeader`.
[[nodiscard, gnu::noinline]] std::string with_link_id(const Queue& queue, const Row& row,
                                                      const Message& message);

[[nodiscard]] bool is_link_id(const amqp::Value& publish_id);

struct StreamArrival {
  ObjectId stream{};
  WallTime at = WallTime::max();
};
/// Empty unless it is the link id of a message in a stream.
[[nodiscard]] std::optional<StreamArrival> stream_in_link_id(const amqp::Value& publish_id);

/// Where a link goes on in a stream. See `amqp::kLinkPlaceName`.
struct StreamPlace {
  WallTime since;  ///< When the link was made, which is what the start `next` means to it.
  ObjectId stream{};
  std::int64_t next = -1;  ///< An offset in that stream, once the link has had a message.
  /// Of the last message that it has had. A later one is new to it, whatever its offset, as when
  /// the stream has been restored from a backup.
  WallTime last_arrival = WallTime::max();

  /// A field table.
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static StreamPlace decode(amqp::Table table);
};

}  // namespace waybill::broker
