#include "broker/timers/timers.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

/// After so many in a row, a holder lets those behind it go on.
constexpr std::size_t kFiresPerHolder = 512;
/// Up to this lateness, due order is kept across holders.
constexpr Duration kLatenessInOrder = std::chrono::milliseconds(2);
/// A holder that has not fired for this long is no part of a burst.
constexpr Duration kOccasional = std::chrono::milliseconds(20);
constexpr std::size_t kOccasionalFires = 8;
constexpr Work kOccasionalWork = 120'000;

bool has_few_timers(const Holder& holder) {
  const std::uint64_t scheduled = holder.scheduled().tally().count;
  return scheduled > 0 && scheduled <= kOccasionalFires;
}

}  // namespace

void Timers::set(Holder& holder, Place at) {
  if (holder.wake_ == at || (stopped_ && at != store::kLastPlace)) return;
  auto node = entries_.extract({holder.wake_, holder.id()});
  holder.wake_ = at;
  if (at == store::kLastPlace) return;
  if (!running_) broker_.scheduler().wake_by(*this, time_of(at.rank));
  if (node.empty()) {
    entries_.insert({at, holder.id(), &holder});
  } else {
    node.value().at = at;
    entries_.insert(std::move(node));
  }
}

void Timers::stop() {
  stopped_ = true;
  cancel();
}

bool Timers::catching_up() const {
  return !entries_.empty() && entries_.begin()->at.rank < ticks(broker_.started_at());
}

Progress Timers::run() {
  const Place now{ticks(broker_.now()), store::kLastPlace.id};
  const std::uint64_t fired_before = fired_;
  running_ = true;
  if (resume_after_.at == Place{}) {
    jobs_before_walk_ = broker_.store().jobs_ended();
  }
  if (behind_ && !entries_.empty() &&
      entries_.begin()->at.rank < ticks(broker_.now() - kLatenessInOrder)) {
    serve_occasional(now);
  }
  Progress progress = serve_in_order(now);
  running_ = false;
  behind_ = progress == Progress::more || (behind_ && fired_ == fired_before);
  // A slice that only found holders waiting goes on behind them, or it might never reach the rest.
  if (progress != Progress::more || fired_ != fired_before) resume_after_ = {};

  // An entry may also have been set behind the place that the walk had reached.
  const auto next = entries_.upper_bound({now, ObjectId{~0ULL}});
  if (progress == Progress::done && next != entries_.begin()) {
    // What a holder waited for in an earlier slice may have come since, and brings no other turn.
    const bool changed =
        fired_ != fired_before || broker_.store().jobs_ended() != jobs_before_walk_;
    progress = changed ? Progress::more : Progress::waiting;
  }
  behind_ &= progress != Progress::done;
  if (next != entries_.end()) broker_.scheduler().wake_by(*this, time_of(next->at.rank));
  return progress;
}

/// Serves the holders that have just fallen due, ahead of a burst that they are no part of.
void Timers::serve_occasional(Place now) {
  WorkMeter& meter = broker_.meter();
  const WorkMeter::Slice slice(meter, kOccasionalWork);
  const Moves::Favour favour(broker_.moves());
  const std::int64_t burst_at = entries_.begin()->at.rank;
  auto next = entries_.upper_bound({now, ObjectId{~0ULL}});
  while (next != entries_.begin() && !meter.slice_is_used()) {
    const Entry entry = *--next;
    if (entry.at.rank < burst_at || entry.at.rank <= ticks(broker_.started_at())) return;
    meter.add(cost::kRow);
    // Of those that are due at the very instant of the burst, only one with few timers is no part.
    if (entry.at.rank == burst_at && !has_few_timers(*entry.holder)) continue;
    if (entry.holder->fired_at_ > broker_.uptime() - kOccasional) continue;
    (void)serve(*entry.holder, now, kOccasionalFires);
    next = entries_.lower_bound(entry);
  }
}

Progress Timers::serve_in_order(Place now) {
  const Entry start{{ticks(broker_.started_at())}};
  bool more = false;
  for (bool first = true; first || !broker_.meter().slice_is_used(); first = false) {
    const auto entry = entries_.upper_bound(resume_after_);
    if (entry == entries_.end() || entry->at > now) return more ? Progress::more : Progress::done;
    Holder& holder = *entry->holder;
    const auto second = std::next(entry);
    const Place until = second == entries_.end() ? now : std::min(now, second->at);
    const Progress progress = serve(holder, until, kFiresPerHolder);
    if (progress == Progress::done) continue;
    // It keeps its entry, so the walk goes on from behind it.
    more |= progress == Progress::more;
    resume_after_ = std::max(Entry{holder.wake_, holder.id()}, start);
  }
  return Progress::more;
}

Progress Timers::serve(Holder& holder, Place until, std::size_t fires_max) {
  WorkMeter& meter = broker_.meter();
  meter.add(2 * cost::kLookUp);
  if (holder.lent_until() > broker_.now()) {
    set(holder, {ticks(holder.lent_until())});
    return Progress::done;
  }
  for (std::size_t fired = 0; !holder.deleted(); ++fired) {
    const Due due = holder.next_due();
    if (due.what == Due::What::unknown) return Progress::waiting;
    Progress progress = Progress::done;
    if (due.at <= until) {
      if (fired == fires_max || (fired > 0 && meter.slice_is_used())) {
        progress = Progress::more;
      } else if (!holder.fire(due)) {
        progress = Progress::waiting;
      } else {
        note_fired(holder, due);
        continue;
      }
    }
    if (due.what == Due::What::release && area_of(due.row.list) == Area::recurring) {
      broker_.prepared_runs().expect(holder, time_of(due.at.rank));
    }
    set(holder, due.at);
    return progress;
  }
  return Progress::done;
}

void Timers::note_fired(Holder& holder, const Due& due) {
  ++fired_;
  holder.fired_at_ = broker_.uptime();
  broker_.meter().add(cost::kMessage);
  const WallTime due_at = time_of(due.at.rank);
  if (due.what != Due::What::disuse && due_at >= broker_.started_at()) {
    broker_.statistics().lateness.note(due_at, broker_.now());
  }
  broker_.scheduler().run_urgent();
}

}  // namespace waybill::broker
