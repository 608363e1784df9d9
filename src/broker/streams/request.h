#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "broker/message.h"

namespace waybill::broker {

/// Chooses the messages that a reader gets.
class StreamFilter {
 public:
  virtual ~StreamFilter() = default;

  /// `message` may lack its body.
  [[nodiscard]] virtual bool matches(const Message& message) const = 0;
};

/// What a consumer asks of a stream, in any protocol.
struct StreamRequest {
  enum class Mark : std::uint8_t { last, next };
  /// The offset or the time of the first message. One that is too early means the start.
  using Start = std::variant<Mark, std::int64_t, WallTime>;

  /// The headers that its deliveries get. Each `Delivery` has both anyway, as the rank and the
  /// stamp of its row.
  enum class Headers : std::uint8_t { none, offset, offset_and_time };

  Start start = Mark::next;
  std::unique_ptr<const StreamFilter> filter;  ///< Null for all messages.
  Headers headers = Headers::none;
  /// With an offset as the start: it starts before that, at any message that came after this time.
  WallTime read_through = WallTime::max();

  /// By the arguments of an AMQP 0-9-1 consumer.
  [[nodiscard]] static Result<StreamRequest> of(const Queue& stream, amqp::Table arguments);
};

/// Refuses the arguments of a consumer that are only for another type of queue.
[[nodiscard]] Result<> check_consumer_arguments(const Queue& queue, amqp::Table arguments);

/// The refusal of what would take messages out of a stream, such as "queue.purge".
[[nodiscard]] Result<> check_not_stream(const Holder& holder, std::string_view operation);

}  // namespace waybill::broker
