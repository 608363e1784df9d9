#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/holder.h"
#include "store/body_stream.h"

/// Looking at and acting on many messages of one queue or delayed exchange. The work runs in
/// slices between turns and never waits for the disk, so `done` is called on some later turn, also
/// if the holder is deleted meanwhile.
namespace waybill::broker {

enum class State : std::uint8_t { ready, scheduled, parked };

/// Where a page of messages ends.
struct Cursor {
  std::size_t lane = 0;  ///< Counted from the highest priority.
  Place after;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<Cursor> parse(std::string_view text);
};

struct Peeked {
  MessageId id{};
  MessageId first_id{};  ///< The id that it had before a retry or parking, or else `id`.
  std::string exchange;
  std::string routing_key;
  std::string properties;  ///< In wire form.
  std::string body;        ///< Perhaps cut short.
  std::uint64_t body_bytes = 0;
  std::optional<WallTime> due_at;
  std::optional<WallTime> parked_at;
  std::optional<std::string> schedule_key;
  std::optional<std::uint32_t> delivery_count;
  Reason reason = Reason::none;
  std::shared_ptr<store::BodyStream> body_stream;  ///< In place of `body`: see `PeekLimits`.
};

struct PeekPage {
  std::vector<Peeked> items;
  std::optional<Cursor> next;
};

struct PeekLimits {
  std::size_t messages = 0;
  std::size_t body_bytes = 0;           ///< Of each message.
  std::size_t page_bytes = 64U << 20U;  ///< A page that has reached this ends early, with a cursor.
  /// A message of which more is wanted has a page to itself, and its body is left to be read.
  std::size_t whole_body_bytes = SIZE_MAX;
};

/// Changes nothing.
void peek(Holder& holder, State state, Cursor after, const PeekLimits& limits,
          std::function<void(PeekPage)> done);

enum class Action : std::uint8_t { replay, discard, replay_dead_letters };

struct Acted {
  std::uint64_t count = 0;
  std::map<Skip, std::uint64_t> skipped;
};

/// Acts on the messages with these ids, or on all that are there now, and tells what came of it,
/// once that is safe. `replay_dead_letters` takes a queue's ready messages, and skips those whose
/// queue `may_write_to` refuses.
void act(Holder& holder, Action action, std::optional<std::vector<MessageId>> ids,
         std::function<bool(std::string_view queue)> may_write_to,
         std::function<void(const Acted&)> done);

/// How many scheduled messages fall due before each bound, and not before the one before it.
/// See `List::histogram`.
[[nodiscard]] std::vector<std::uint64_t> due_histogram(Holder& holder,
                                                       const std::vector<WallTime>& bounds);

}  // namespace waybill::broker
