#pragma once

#include <string>

#include "admin/call.h"
#include "admin/core.h"
#include "admin/fields.h"
#include "admin/writer.h"
#include "broker/inspection/peek.h"
#include "broker/scheduler.h"

/// What the calls on messages share: reading their fields, and a large body in slices and pieces.
namespace waybill::admin {

/// A larger body is read from its file in slices, since one copy of it would hold up the turn.
inline constexpr std::size_t kWholeBodyBytesMax = 128U << 10U;
/// An answer that has reached this ends early.
inline constexpr std::size_t kAnswerBodyBytesMax = 64U << 20U;
inline constexpr std::int64_t kAnswerMessagesMax = 10'000;

/// The fields `payload` and `payload_encoding`, in a buffer that the store can take over, so that
/// the core does not copy it.
[[nodiscard]] store::BodyBuffer payload_from(const Call& call, const Fields& fields);

/// Refuses a `match` that is empty or too long.
[[nodiscard]] std::string checked_match(std::string_view text);

/// About how much memory it takes once its body is read, if that is cut to `truncate`.
[[nodiscard]] std::size_t memory_of(const broker::Peeked& message, std::size_t truncate);

/// On the core: reads on from the message's `body_stream`, if it has one, and drops that at the
/// end. A body that proves damaged is left empty, with the `reason` `damaged`.
[[nodiscard]] broker::Progress read_body(broker::Peeked& message, std::size_t truncate,
                                         WorkMeter& meter);

/// The bytes of its body, whether or not its `body_stream` has been read.
[[nodiscard]] Writer body_writer(Core& core, broker::Peeked message);

/// A JSON object with `members`, and the message's address, properties and payload.
///
/// Leave the `body_stream` unread if the body could never fit in memory. It is then read as the
/// client reads, and sent as base64, since only all of it could show that it is text.
[[nodiscard]] Writer message_writer(Core& core, broker::Peeked message, std::size_t truncate,
                                    json::object members, bool always_base64);

}  // namespace waybill::admin
