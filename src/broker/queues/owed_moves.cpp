#include "broker/queues/owed_moves.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr Duration kLookAgainAfter = std::chrono::milliseconds(1);

bool owes_moves(Queue& queue, WallTime as_of) {
  const Settings& settings = queue.settings();
  return queue.pending_moves().has_older() || queue.may_be_due(as_of) ||
         (settings.overflow == Overflow::drop_head && queue.is_over_limit({}));
}

}  // namespace

bool OwedMoves::are_made(Queue& queue) {
  if (!queue.settings().dead_letter_exchange) return true;
  Broker& broker = queue.broker();
  // One nack may reject a great many, and they all belong to what came first.
  if (!asked_at_ || queue.dispatcher().expects_returns()) queue.pending_moves().start_round();
  asked_at_ = std::min(asked_at_.value_or(kNever), broker.now());
  if (broker.moves().are_held_up() || !owes_moves(queue, *asked_at_)) return true;
  queue.dispatcher().wake();
  broker.scheduler().ask_for_turn_by(broker.now() + kLookAgainAfter);
  return false;
}

}  // namespace waybill::broker
