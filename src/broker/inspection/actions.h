#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "broker/inspection/listing.h"
#include "broker/inspection/transfers.h"

namespace waybill::broker {

enum class Action : std::uint8_t {
  discard,
  hand_over,  ///< Removes messages that another broker has taken in.
  move,
  release,              ///< Only for scheduled messages.
  replay,               ///< Only for parked ones.
  replay_dead_letters,  ///< Only for ready ones.
};

/// What to do, and to which messages. With an empty `choice`, to all that are there now.
struct ActionRequest {
  Action action{};
  State state = State::parked;
  Choice choice;
  ObjectId to{};                    ///< The queue that a move is to.
  std::optional<store::Body> body;  ///< For a replay of one message: it replaces that one's.
  MayWrite may_write;               ///< For dead letters.
};

struct Acted {
  std::uint64_t count = 0;
  std::map<Skip, std::uint64_t> skipped;
};

/// Acts on messages in a walk, and tells what came of it once that is safe.
void act(Holder& holder, ActionRequest request, std::function<void(const Acted&)> done);

}  // namespace waybill::broker
