#include "broker/timers/timers.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kFiresPerHolder = 512;
constexpr std::size_t kFiresPerTurn = 4096;
constexpr Duration kLatenessPeriod = std::chrono::seconds(5);

}  // namespace

[[gnu::noinline]] void Timers::set(Holder& holder, Place at) {
  if (holder.wake == at) return;
  auto node = entries_.extract({holder.wake, &holder});
  holder.wake = at;
  if (at == store::kLastPlace) return;
  earliest_new_ = std::min(earliest_new_, time_of(at.rank));
  if (node.empty()) {
    entries_.emplace(at, &holder);
  } else {
    node.value().first = at;
    entries_.insert(std::move(node));
  }
}

Timers::Stop Timers::serve(Holder& holder, Place until, std::size_t& budget) {
  for (std::size_t fired = 0; !holder.deleted(); ++fired) {
    const Due due = holder.next_due();
    if (due.what == Due::What::unknown) return Stop::waiting;
    Stop stop = Stop::caught_up;
    if (due.at <= until) {
      if (fired == kFiresPerHolder || budget == 0) {
        stop = Stop::slice_used;
      } else if (broker_.overloaded() || !holder.fire(due)) {
        stop = Stop::waiting;
      } else {
        --budget;
        if (due.what != Due::What::disuse) note_lateness(time_of(due.at.rank));
        broker_.settle_urgent();
        continue;
      }
    }
    set(holder, due.at);
    return stop;
  }
  return Stop::caught_up;
}

WallTime Timers::run() {
  const WallTime next = fire_due();
  earliest_new_ = kNever;
  return next;
}

WallTime Timers::fire_due() {
  const Place now{ticks(broker_.now()), store::kLastPlace.id};
  const Place start{ticks(broker_.started_at()), 0};
  std::size_t budget = kFiresPerTurn;
  bool more = false;
  // Holders that stop early keep their entries, so the walk goes on from behind them.
  Entry behind{{}, nullptr};
  while (budget > 0) {
    const auto entry = entries_.upper_bound(behind);
    if (entry == entries_.end() || entry->first > now) {
      if (more) return broker_.now();
      return entry == entries_.end() ? kNever : time_of(entry->first.rank);
    }
    Holder& holder = *entry->second;
    const auto second = std::next(entry);
    const Stop stop =
        serve(holder, second == entries_.end() ? now : std::min(now, second->first), budget);
    if (stop == Stop::caught_up) continue;
    more |= stop == Stop::slice_used;
    behind = std::max(Entry{holder.wake, &holder}, Entry{start, nullptr});
  }
  return broker_.now();
}

void Timers::age_figures() {
  const auto age = broker_.now() - period_start_;
  if (age >= Duration::zero() && age < kLatenessPeriod) return;
  const auto last = std::exchange(figures_.lateness_max, {});
  earlier_max_ = age < 2 * kLatenessPeriod ? last : Duration::zero();
  period_start_ = broker_.now();
}

void Timers::note_lateness(WallTime due) {
  if (due < broker_.started_at()) return;
  age_figures();
  ++figures_.fired;
  figures_.lateness_total += broker_.now() - due;
  figures_.lateness_max = std::max(figures_.lateness_max, broker_.now() - due);
}

Timers::Figures Timers::figures() {
  age_figures();
  return {figures_.fired, figures_.lateness_total, std::max(figures_.lateness_max, earlier_max_)};
}

}  // namespace waybill::broker
