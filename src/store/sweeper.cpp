#include "store/sweeper.h"

namespace waybill::store {
namespace {

constexpr Work kSweepSlice = 200'000;
constexpr std::size_t kRowsPerSweep = 2048;

}  // namespace

void Sweeper::purge(List& list) {
  // With nothing taken, one range covers all, however many messages have been put back.
  if (list.taken().count == 0) return hide(list, kFirstId);
  // Otherwise those lie among the ids of the ones that are still taken.
  for (; !list.returned_.empty(); list.returned_.pop_front()) {
    const Row& row = list.returned_.front();
    const bool is_taken = list.picked_ && list.picked_->erase(row.id) > 0;
    if (!is_taken && list.holds(row)) journal_.remove(list, row, Standing::waiting);
    state_.index.meter.add(cost::kRow);
  }
  hide(list, list.last_taken_ + 1);
}

void Sweeper::close(List& list) {
  for (std::size_t kind = 0; kind < list.taken_.size(); ++kind) {
    list.waiting_[kind] += std::exchange(list.taken_[kind], {});
  }
  list.picked_.reset();
  hide(list, MessageId{});
  state_.lists.close(list);
  if (list.durable_) journal_.append(RecordType::close, bytes_of(list.id()));
}

void Sweeper::hide(List& list, MessageId first_id) {
  if (list.waiting().count == 0) return;
  const Purge purge{list.id(), first_id, state_.next_id, list.waiting_[1]};
  std::vector<MessageId> spared;
  if (list.picked_) spared.assign(list.picked_->begin(), list.picked_->end());
  std::ranges::sort(spared);
  state_.index.meter.add(spared.size() * cost::kMessage);
  state_.purge(list, purge, spared);
  list.skip_all();
  if (list.durable_) {
    journal_.append(RecordType::purge, std::string(bytes_of(purge)).append(bytes_of(spared)));
  }
}

bool Sweeper::sweep() {
  WorkMeter& meter = state_.index.meter;
  const WorkMeter::Slice slice(meter, kSweepSlice);
  while (!state_.lists.sweeping().empty()) {
    if (meter.slice_is_used()) return true;
    if (!sweep_page(state_.lists.open(*state_.lists.sweeping().begin()))) break;
  }
  return false;
}

bool Sweeper::sweep_page(List& list) {
  const Page page = list.next_to_sweep(kRowsPerSweep);
  for (const Row& row : page.rows) journal_.remove(list, row, Standing::waiting, true);
  state_.index.meter.add(cost::kObject + (page.rows.size() * cost::kRow));
  Sweep& sweep = list.purges_.sweeps.front();
  sweep.reached = page.reached;
  if (page.at_end) {
    const Swept swept{list.id(), sweep.end_id};
    state_.lists.end_sweep(list, swept.end_id);
    if (list.durable_) journal_.append(RecordType::swept, bytes_of(swept));
  }
  return !page.deferred;
}

}  // namespace waybill::store
