#include "store/maintenance.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

namespace waybill::store {
namespace {

constexpr Duration kTick = std::chrono::seconds(1);
constexpr std::uint64_t kBusyCheckpointTicks = 10;
constexpr std::uint64_t kCheckpointTicksMax = 60;
constexpr std::uint64_t kSettlingTicks = 4;

}  // namespace

Maintenance::Maintenance(Jobs& jobs, const Options& options, State& state, Log& log,
                         Scratch& scratch, Bodies& bodies, Space& space, Checkpoints checkpoints)
    : jobs_(jobs),
      options_(options),
      state_(state),
      log_(log),
      scratch_(scratch),
      bodies_(bodies),
      space_(space),
      checkpoints_(std::move(checkpoints)),
      flusher_(jobs, options, state, log, checkpoints_),
      merger_(jobs, state, space, checkpoints_),
      compactor_(jobs, options, state, bodies, log, space, checkpoints_) {
  // Otherwise a broker that keeps crashing would replay an ever longer tail.
  if (log.end().offset != checkpoints_.newer->header.offset) flusher_.request_checkpoint();
}

WallTime Maintenance::step(WallTime now, Offset committed) {
  const bool ticking = now < last_tick_ || now - last_tick_ >= kTick;
  if (ticking) {
    last_tick_ = now;
    tick();
  }
  bool more = space_.step(ticking, reserve_needed());
  log_.set_short_of_space(space_.is_short());
  if (!flusher_.checkpointing() && checkpoint_is_urgent()) request_checkpoint();
  more |= flusher_.step(committed);
  const bool quiet = ticking && quiet_ticks_ > 0;
  scratch_.step(quiet && !space_.is_short() ? options_.scratch_bytes / 8 : options_.scratch_bytes);
  log_.trim_cache(quiet ? 0 : options_.cached_log_bytes);
  merger_.step(now, ticking);
  more |= compact(ticking);
  if (quiet) log_.drop_spares();
  if (releasing_ || (quiet && quiet_ticks_ <= kSettlingTicks)) release_memory();
  for (Blocks* blocks : {&log_.blocks(), &scratch_.blocks()}) free_large_garbage(*blocks);
  return more || releasing_ ? now : last_tick_ + kTick;
}

void Maintenance::tick() {
  jobs_.retry_refused();
  jobs_.remove_orphans();
  std::shift_left(recent_ends_.begin(), recent_ends_.end(), 1);
  recent_ends_.back() = log_.end().offset;
  const Activity activity{raw(log_.end().offset), raw(state_.next_id), state_.freed_bytes[0]};
  quiet_ticks_ = std::exchange(activity_, activity) == activity ? quiet_ticks_ + 1 : 0;
  if (std::exchange(checkpoint_seen_, checkpoint().number) != checkpoint().number) {
    ticks_since_checkpoint_ = 0;
  }
  ++ticks_since_checkpoint_;
  if (!flusher_.checkpointing() && checkpoint_is_due()) request_checkpoint();
  if (quiet_ticks_ > kSettlingTicks) return;
  // Ids take most room once they have been removed here and there.
  checkpoint_bytes_ = checkpoint().catalog->size() + checkpoint().lists.size() +
                      (state_.attempts.size() * sizeof(Attempts)) +
                      (state_.live.durable.count(kFirstId, state_.next_id) / 8);
}

void Maintenance::request_checkpoint() {
  flusher_.request_checkpoint();
  freed_at_checkpoint_ = state_.freed_bytes[1];
}

std::uint64_t Maintenance::churn() const {
  return flusher_.uncovered_bytes() + state_.freed_bytes[1] - freed_at_checkpoint_;
}

bool Maintenance::checkpoint_is_due() const {
  const bool frees_disk =
      churn() >= options_.segment_bytes / 16 || merger_.has_retired() ||
      segment_of(checkpoints_.older->header.offset) != segment_of(log_.end().offset);
  if (space_.is_short()) return frees_disk || churn() > 0;
  if (frees_disk) return quiet_ticks_ > 0 || ticks_since_checkpoint_ >= kBusyCheckpointTicks;
  return churn() > 0 && ticks_since_checkpoint_ >= kCheckpointTicksMax;
}

/// Nothing is given back before a checkpoint says that it is garbage, and no segment before both
/// checkpoints have passed it.
bool Maintenance::checkpoint_is_urgent() const {
  if (!space_.is_short()) return false;
  const Offset older = checkpoints_.older->header.offset;
  return churn() >= options_.segment_bytes / 16 ||
         segment_of(older) != segment_of(log_.end().offset) ||
         older < space_.moves_wait_from().value_or(older);
}

bool Maintenance::admits_sweeps() const {
  return !space_.is_short() ||
         flusher_.uncovered_bytes() <=
             std::max(options_.segment_bytes / 16, space_.room_to_free_space() / 8);
}

bool Maintenance::compact(bool ticking) {
  const auto waiting_from = space_.moves_wait_from();
  // No checkpoint tells of transient messages.
  const std::uint64_t scratch_freed = state_.freed_bytes[0] - scratch_freed_seen_;
  const bool look_again =
      space_.is_short()
          ? ticking || scratch_freed > (waiting_from ? 0 : options_.segment_bytes / 16)
          : ticking && quiet_ticks_ <= kSettlingTicks;
  if (look_again) scratch_freed_seen_ = state_.freed_bytes[0];
  // With checkpoints back to back, a follower that was away for a moment would need a whole copy.
  const bool waits_for_followers =
      options_.mirrored && space_.is_short() && space_.trouble().empty() && !waiting_from;
  compactor_.keep_from(waits_for_followers ? recent_ends_.front() : Offset{kScratchBit});
  if (compactor_.step(look_again, quiet_ticks_ > 0)) return true;

  const bool exhausted = waiting_from && checkpoints_.older->header.offset >= *waiting_from &&
                         !compactor_.busy() && !jobs_.removing();
  return exhausted && space_.concede();
}

/// Room for one pack, for the log until compaction has caught up with it, and for a checkpoint with
/// its runs.
std::uint64_t Maintenance::reserve_needed() const {
  const std::uint64_t segment = options_.segment_bytes;
  const std::uint64_t stored = compactor_.stored_bytes();
  const std::uint64_t packable = stored - std::min(stored, position_of(log_.end().offset));
  const std::uint64_t rows = state_.index.memtable_rows + state_.keys.memtable_rows();
  return (segment / 16) + std::min(packable / 2, segment) + std::min(stored / 8, 2 * segment) +
         (3 * checkpoint_bytes_) + (rows * sizeof(Row));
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
