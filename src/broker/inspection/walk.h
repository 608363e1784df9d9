#pragma once

#include <memory>
#include <optional>

#include "broker/inspection/listing.h"
#include "broker/message.h"

/// Going through many messages of one queue or delayed exchange. The work runs in slices between
/// turns and never waits for the disk, so it ends on some later turn, also if the holder is deleted
/// meanwhile.
namespace waybill::broker {

/// What a walk does after it has offered a message.
enum class Step : std::uint8_t {
  next,
  stop,   ///< It ends before this message.
  again,  ///< It offers this message again, once others have had their slices.
  wait,   ///< The same, on a later turn.
};

struct WalkEnd {
  std::optional<Cursor> next;  ///< Empty unless it was stopped.
  Work work = 0;
};

/// What a walk is for.
class Visitor {
 public:
  Visitor() = default;
  Visitor(const Visitor&) = delete;
  Visitor& operator=(const Visitor&) = delete;
  virtual ~Visitor() = default;

  /// Asked before each message is read. `work` is what the walk has done so far.
  [[nodiscard]] virtual bool wants_more(Work /*work*/) const { return true; }
  /// `message` lacks a body that is kept apart, and is valid until the next read.
  [[nodiscard]] virtual Step visit(Holder& holder, const Row& row, const Message& message) = 0;
  virtual void finish(const WalkEnd& end) = 0;
};

/// Offers the chosen messages of the listing.
void start_walk(Holder& holder, Listing listing, const Choice& choice,
                std::shared_ptr<Visitor> visitor);

}  // namespace waybill::broker
