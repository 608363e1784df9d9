#include "cli/migrate/follower.h"

#include <algorithm>

namespace waybill::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kSweepPause = 100ms;
constexpr std::chrono::milliseconds kBacklogShare = 200ms;
constexpr std::uint64_t kWindowsPerBacklogVisit = 8;
constexpr std::chrono::milliseconds kLookPauseMin = 250ms;
constexpr std::chrono::milliseconds kLookPauseMax = 5s;
constexpr std::chrono::milliseconds kTroublePause = 1s;

}  // namespace

Follower::Follower(const MigrationPlan& plan, MigrationProgress& progress, bool hands_over)
    : ends_(plan, progress),
      carrier_(ends_, hands_over),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Follower::follow(std::vector<Holding> holdings) {
  const std::lock_guard lock(mutex_);
  news_ = std::move(holdings);
}

void Follower::take_news() {
  const std::lock_guard lock(mutex_);
  if (!news_) return;
  auto earlier = std::exchange(watches_, {});
  for (Holding& holding : *news_) {
    Watch& watch = watches_[holding.key()] = std::move(earlier[holding.key()]);
    watch.holding = std::move(holding);
  }
  news_.reset();
}

void Follower::run(const std::stop_token& stop) {
  while (!stop.stop_requested() && !ends_.progress().ended()) {
    take_news();
    const client::Time began = client::Clock::now();
    for (auto& [name, watch] : watches_) {
      if (!watch.has_backlog) visit(watch, ends_.plan().window);
    }
    const client::Time swept = client::Clock::now();
    work_off_backlogs(swept +
                      std::max<client::Clock::duration>(kBacklogShare, (swept - began) / 2));
    ends_.progress().sleep_for(
        ceil<std::chrono::milliseconds>(began + kSweepPause - client::Clock::now()));
  }
}

void Follower::work_off_backlogs(client::Time until) {
  const auto has_backlog = [](const auto& entry) { return entry.second.has_backlog; };
  while (client::Clock::now() < until) {
    auto next = std::find_if(watches_.upper_bound(last_served_), watches_.end(), has_backlog);
    if (next == watches_.end()) next = std::ranges::find_if(watches_, has_backlog);
    if (next == watches_.end()) return;
    last_served_ = next->first;
    visit(next->second, kWindowsPerBacklogVisit * ends_.plan().window);
  }
}

void Follower::visit(Watch& watch, std::uint64_t most) {
  watch.has_backlog = false;
  if (ends_.progress().ended()) return;
  try {
    move_some(watch, most);
  } catch (const std::exception& error) {
    ends_.progress().complain(fmt::format("{}: {}", watch.holding.label(), error.what()));
    watch.not_before = client::Clock::now() + kTroublePause;
  }
}

void Follower::move_some(Watch& watch, std::uint64_t most) {
  Holding& holding = watch.holding;
  const bool has_waiting = carrier_.hands_over(holding) && holding.scheduled + holding.parked > 0;
  if (!has_waiting &&
      (holding.is_exchange || ends_.ready_in_source(holding.name).value_or(0) == 0)) {
    watch = {std::move(holding)};
    return;
  }
  // Each look spends an attempt of the timers that it gives back, and must not spend their last.
  const bool has_looks_left =
      watch.looks < std::max<std::int64_t>(holding.delivery_limit.value_or(INT64_MAX), 1);
  if (client::Clock::now() < watch.not_before || !has_looks_left) return;
  const Moved moved = carrier_.carry(holding, most);
  watch.has_backlog = moved.count >= most;
  if (!watch.has_backlog) holding.scheduled = holding.parked = 0;
  if (moved.left_to_fire == 0 && !moved.withheld) return;
  const bool spends = holding.delivery_limit && moved.left_to_fire > 0;
  watch.looks += spends ? 1 : 0;
  watch.pause = std::max(kLookPauseMin, moved.count > 0 && !spends ? 0ms : 2 * watch.pause);
  if (!spends) watch.pause = std::min(watch.pause, kLookPauseMax);
  watch.not_before = client::Clock::now() + watch.pause;
}

}  // namespace waybill::cli
