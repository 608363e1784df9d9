#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "broker/inspection/listing.h"
#include "store/body_stream.h"

namespace waybill::broker {

struct Peeked {
  MessageId id{};
  MessageId first_id{};  ///< The id that it had before a retry or parking, or else `id`.
  std::string exchange;
  std::string routing_key;
  std::string properties;  ///< In wire form.
  std::string body;        ///< Perhaps cut short.
  std::uint64_t body_bytes = 0;
  std::optional<Schedule> schedule;
  std::optional<WallTime> parked_at;
  std::optional<std::int64_t> offset;  ///< In a stream.
  std::optional<std::uint32_t> delivery_count;
  Reason reason = Reason::none;
  std::shared_ptr<store::BodyStream> body_stream;  ///< In place of `body`: see `PeekLimits`.
  std::string parcel;                              ///< See `Parcel`. It stands for the head.
};

struct PeekPage {
  std::vector<Peeked> items;
  std::optional<Cursor> next;
  Work work = 0;  ///< What it took.
};

struct PeekLimits {
  std::size_t messages = 0;
  std::size_t body_bytes = 0;           ///< Of each message.
  std::size_t page_bytes = 64U << 20U;  ///< A page that has reached this ends early, with a cursor.
  /// A message of which more is wanted has a page to itself, and its body is left to be read.
  std::size_t whole_body_bytes = SIZE_MAX;
  Work work = std::numeric_limits<Work>::max();  ///< A page also ends early once it has taken this.
  bool as_parcels = false;
};

/// Makes a page of messages in a walk, and changes nothing.
void peek(Holder& holder, State state, Cursor after, const PeekLimits& limits,
          std::function<void(PeekPage)> done, const Choice& choice = {});

}  // namespace waybill::broker
