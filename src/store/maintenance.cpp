#include "store/maintenance.h"

#include <malloc.h>

#include <utility>

namespace waybill::store {
namespace {

constexpr Duration kTick = std::chrono::seconds(1);
constexpr std::uint64_t kBusyCheckpointTicks = 10;
constexpr std::uint64_t kCheckpointTicksMax = 60;
constexpr std::uint64_t kSettlingTicks = 4;

}  // namespace

Maintenance::Maintenance(Jobs& jobs, const Options& options, State& state, Log& log,
                         Scratch& scratch, Bodies& bodies, Checkpoints checkpoints)
    : jobs_(jobs),
      options_(options),
      state_(state),
      log_(log),
      scratch_(scratch),
      bodies_(bodies),
      checkpoints_(std::move(checkpoints)),
      flusher_(jobs, options, state, log, checkpoints_),
      merger_(jobs, state, *checkpoints_.older),
      compactor_(jobs, state, bodies, log, checkpoints_) {
  // Otherwise a broker that keeps crashing would replay an ever longer tail.
  if (log.end().offset != checkpoints_.newer->header.offset) flusher_.request_checkpoint();
}

WallTime Maintenance::step(WallTime now, Offset committed) {
  const bool ticking = now < last_tick_ || now - last_tick_ >= kTick;
  if (ticking) {
    last_tick_ = now;
    tick();
  }
  const bool flusher_busy = flusher_.step(committed);
  const bool quiet = ticking && quiet_ticks_ > 0;
  scratch_.step(quiet ? options_.scratch_bytes / 8 : options_.scratch_bytes);
  log_.trim_cache(quiet ? 0 : options_.cached_log_bytes);
  merger_.step(now, ticking);
  compactor_.step(ticking && quiet_ticks_ <= kSettlingTicks);
  if (quiet) log_.drop_spares();
  if (releasing_ || (quiet && quiet_ticks_ <= kSettlingTicks)) release_memory();
  for (Blocks* blocks : {&log_.blocks(), &scratch_.blocks()}) free_large_garbage(*blocks);
  return flusher_busy || releasing_ ? now : last_tick_ + kTick;
}

void Maintenance::tick() {
  jobs_.retry_refused();
  const Activity activity{raw(log_.end().offset), raw(state_.next_id), state_.freed_bytes[0]};
  quiet_ticks_ = std::exchange(activity_, activity) == activity ? quiet_ticks_ + 1 : 0;
  if (std::exchange(checkpoint_seen_, checkpoint().number) != checkpoint().number) {
    ticks_since_checkpoint_ = 0;
  }
  ++ticks_since_checkpoint_;
  if (flusher_.checkpointing() || !checkpoint_is_due()) return;
  flusher_.request_checkpoint();
  freed_at_checkpoint_ = state_.freed_bytes[1];
}

bool Maintenance::checkpoint_is_due() const {
  const auto churn = flusher_.uncovered_bytes() + state_.freed_bytes[1] - freed_at_checkpoint_;
  const bool frees_disk =
      churn >= options_.segment_bytes / 16 || merger_.has_retired() ||
      segment_of(checkpoints_.older->header.offset) != segment_of(log_.end().offset);
  if (frees_disk) return quiet_ticks_ > 0 || ticks_since_checkpoint_ >= kBusyCheckpointTicks;
  return churn > 0 && ticks_since_checkpoint_ >= kCheckpointTicksMax;
}

void Maintenance::free_large_garbage(Blocks& blocks) {
  auto garbage = blocks.take_large_garbage();
  if (garbage.empty()) return;
  const auto shared = std::make_shared<decltype(garbage)>(std::move(garbage));
  jobs_.run(JobKind::prepare, [shared] { shared->clear(); }, [] {});
}

void Maintenance::release_memory() {
  releasing_ = state_.release_memory() && quiet_ticks_ > 0;
  if (releasing_) return;
  bodies_.release_memory();
  scratch_.blocks().drop_spares();
  jobs_.run(JobKind::tidy, [] { ::malloc_trim(0); }, [] {});
}

}  // namespace waybill::store
