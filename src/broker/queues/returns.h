#pragma once

#include <deque>
#include <memory>

#include "broker/queues/owed_moves.h"
#include "broker/queues/redelivery.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// Gives one client's deliveries back to their queues, in order and in slices. Each client has its
/// own, so one that returns a great many holds up no other. Make it with `std::make_shared`: it
/// keeps itself until all are made, also after its client has gone.
class Returns : public std::enable_shared_from_this<Returns> {
 public:
  Returns(Broker& broker, ObjectId vhost) : broker_(broker), vhost_(vhost) {}

  /// Add them oldest first, and then call `start`.
  void add(Returned returned);
  /// Makes as many as are quickly made, and leaves the rest to later turns.
  void start();

  /// Whether all that go straight back are in their queues. That never waits for the disk.
  [[nodiscard]] bool all_requeued() const { return added_.empty(); }
  /// Whether the others have been moved too. The moves may not be committed yet.
  [[nodiscard]] bool all_made() const { return added_.empty() && moving_.empty(); }
  /// How many are not made yet.
  [[nodiscard]] std::size_t pending() const { return added_.size() + moving_.size(); }

 private:
  struct Pending : Returned {
    std::optional<PendingMoves::Round> round;  ///< Once it is known to need a move.
  };

  [[nodiscard]] Progress run();
  [[nodiscard]] bool move_first();

  Broker& broker_;
  ObjectId vhost_;
  std::deque<Pending> added_;
  std::deque<Pending> moving_;
  bool scheduled_ = false;
};

/// For a transaction: makes one return within this turn, whatever that has to wait for.
void give_back_now(const Returned& returned);

}  // namespace waybill::broker
