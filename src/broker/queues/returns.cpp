#include "broker/queues/returns.h"

#include <vector>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr Work kFirstSlice = 100'000;
constexpr std::size_t kReturnsFetchedAhead = 128;

}  // namespace

void Returns::add(Returned returned) {
  Queue& queue = *returned.delivery.queue;
  queue.dispatcher().expect_return();
  broker_.meter().add(cost::kRowScan);
  Pending& added = added_.emplace_back(Pending{std::move(returned)});
  if (is_without_requeue(added.how)) added.round = queue.pending_moves().add();
}

void Returns::start() {
  const WorkMeter::Slice slice(broker_.meter(), kFirstSlice);
  if (all_made() || run() == Progress::done || std::exchange(scheduled_, true)) return;
  broker_.scheduler().start(Stage::returns, vhost_, [self = shared_from_this()] {
    const Progress progress = self->run();
    self->scheduled_ = progress != Progress::done;
    return progress;
  });
}

Progress Returns::run() {
  const WorkMeter& meter = broker_.meter();
  while (!added_.empty()) {
    Pending& first = added_.front();
    PendingMoves& pending = first.delivery.queue->pending_moves();
    if (!put_back(first)) {
      if (!first.round) first.round = pending.add();
      moving_.push_back(first);
    } else if (first.round) {
      pending.remove(*first.round);
    }
    first.delivery.queue->dispatcher().end_return();
    added_.pop_front();
    if (meter.slice_is_used() && !all_made()) return Progress::more;
  }
  broker_.scheduler().run_urgent();
  while (!moving_.empty()) {
    if (!move_first()) return Progress::waiting;
    const Pending& moved = moving_.front();
    moved.delivery.queue->pending_moves().remove(*moved.round);
    moving_.pop_front();
    broker_.scheduler().run_urgent();
    if (meter.slice_is_used() && !all_made()) return Progress::more;
  }
  return Progress::done;
}

bool Returns::move_first() {
  const Returned& first = moving_.front();
  Moves& moves = broker_.moves();
  const auto move = [&] {
    if (move_back(first, moves.if_cold())) return true;
    std::vector<Row> rows;
    for (std::size_t at = 0; at < std::min(moving_.size(), kReturnsFetchedAhead); ++at) {
      rows.push_back(moving_[at].delivery.row);
    }
    broker_.store().contents().read_ahead(rows, false);
    return false;
  };
  const bool frees = first.delivery.queue->deleted() || is_plain_drop(first);
  return frees ? move() : moves.attempt(move);
}

void give_back_now(const Returned& returned) {
  Broker& broker = returned.delivery.queue->broker();
  broker.meter().add(cost::kMove);
  (void)move_back(returned, IfCold::wait);
  broker.scheduler().run_urgent();
}

}  // namespace waybill::broker
