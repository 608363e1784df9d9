#pragma once

#include <functional>
#include <string_view>

#include "broker/inspection/body_loader.h"
#include "broker/inspection/walk.h"

namespace waybill::broker {

/// Whether an action's user may put a message in a queue, or publish it to an exchange by that key.
using MayWrite = std::function<bool(const Holder& to, std::string_view routing_key)>;

/// What came of acting on one message.
struct Attempt {
  Skip skip = Skip::none;
  Step step = Step::next;  ///< With any other, nothing has changed yet.
};

/// Removes a message that is waiting in that state, and leaves no trace event.
void take_out(Holder& holder, State state, const Row& row, const Message& message);

/// Takes the messages of one state to other queues. They arrive ready, with a fresh count, and are
/// not deduplicated. One that would pass a length limit stays. Use it within `Moves::attempt`.
class Transfers {
 public:
  explicit Transfers(State state) : state_(state) {}

  [[nodiscard]] Attempt move(Holder& from, const Row& row, const Message& message, Queue& to);

  /// Sends a dead letter back by its `x-death`, or else by the headers that Spring leaves on it.
  [[nodiscard]] Attempt replay_dead_letter(Holder& from, const Row& row, const Message& message,
                                           const MayWrite& may_write);

 private:
  [[nodiscard]] Attempt hand_over(Holder& from, const Row& row, const Message& message,
                                  Message arriving, Queue& to, Event event);
  [[nodiscard]] Skip route_again(Holder& from, const Row& row, const Message& message,
                                 const MayWrite& may_write) const;

  State state_;
  BodyLoader bodies_;
};

}  // namespace waybill::broker
