#include "store/run_merger.h"

#include <algorithm>

#include "store/checkpoint.h"
#include "store/merge.h"

namespace waybill::store {
namespace {

struct MergeRule {
  std::size_t runs;
  std::uint64_t rows_max;
};

/// A look-up of a key asks every run. A list reads one stretch at a time, and traces are rarely
/// read.
constexpr MergeRule kListRule{24, 20U << 20U};
constexpr MergeRule kKeyRule{6, 80U << 20U};
constexpr MergeRule kUnaskedKeyRule{24, 80U << 20U};

constexpr std::uint64_t kTinyMergeRows = 1U << 14U;
constexpr std::uint64_t kShortMergeRows = 2U << 20U;
constexpr std::size_t kRowsPerRead = 512;

std::uint64_t rows_in(std::span<const std::shared_ptr<const Run>> runs) {
  std::uint64_t rows = 0;
  for (const auto& run : runs) rows += run->summary().rows;
  return rows;
}

std::uint64_t hashes_in(std::span<const std::shared_ptr<const Run>> runs) {
  std::uint64_t hashes = 0;
  for (const auto& run : runs) hashes += std::min(run->filter_capacity(), run->summary().rows);
  return hashes;
}

/// Rows pack less tightly once they are mixed or thinned out.
std::uint64_t merged_bytes(std::span<const std::shared_ptr<const Run>> runs, std::uint64_t alive,
                           std::uint64_t hashes) {
  std::uint64_t bytes = 0;
  for (const auto& run : runs) bytes += run->file()->size();
  const std::uint64_t rows = rows_in(runs);
  return (alive * ((3 * bytes / rows / 2) + 1)) + (4 * hashes);
}

struct MergeJob {
  IndexKind kind{};
  RunList sources;
  std::shared_ptr<const Liveness> live;
  std::shared_ptr<const Owners> owners;  ///< Null to keep orphaned keys.
  WallTime now;
  std::uint64_t hashes = 0;
  std::uint64_t number = 0;
  std::shared_ptr<const Run> result;
  bool finished = false;

  void run(Jobs& jobs, Reader& reader) {
    const std::size_t pages = kRowsPerRead / sources.front()->page_rows();
    Merge merge(reader, IfCold::wait, {}, {ListId{~0ULL}, kLastPlace}, pages);
    for (const auto& source : sources) merge.add(*source);
    RunWriter out(jobs.disk(), kind, number, {rows_in(sources), hashes}, jobs.format());
    while (const Row* row = merge.next()) {
      if (jobs.stopping.load(std::memory_order_relaxed)) return;
      if (owners && OrphanedKeys::is_orphan(*row, *owners)) continue;
      const bool timed = kind == IndexKind::keys && row->stamp != 0;
      if (timed ? row->stamp > ticks(now) : live->contains(*row)) out.add(*row);
    }
    result = out.finish();
    finished = true;
  }
};

}  // namespace

RunMerger::RunMerger(Jobs& jobs, State& state, Space& space, const Checkpoints& checkpoints)
    : jobs_(jobs),
      state_(state),
      space_(space),
      checkpoints_(checkpoints),
      orphans_(jobs, state.index.reader) {
  // It may name runs that the state has let go before this start.
  const Checkpoint& older = *checkpoints.older;
  for (const IndexKind kind : {IndexKind::lists, IndexKind::keys}) {
    for (const auto& run : kind == IndexKind::lists ? older.list_runs : older.key_runs) {
      if (std::ranges::find(runs(kind), run) == runs(kind).end()) retired_.push_back(run);
    }
  }
}

RunList& RunMerger::runs(IndexKind kind) {
  return kind == IndexKind::lists ? state_.index.runs : state_.keys.runs();
}

void RunMerger::step(WallTime now, bool look_again) {
  const auto count = [this] { return state_.index.runs.size() + state_.keys.runs().size(); };
  if (!look_again && runs_seen_ == count()) return;
  if (look_again && space_.is_short()) orphans_.survey(checkpoints_.newer);
  tend(IndexKind::keys, now);
  tend(IndexKind::lists, now);
  runs_seen_ = count();
  for (auto& run : retired_) {
    if (run.use_count() > 1) continue;
    underestimated_.erase(run->number());
    auto name = run->name();
    auto file = std::exchange(run, nullptr)->file();
    jobs_.remove(std::move(name), std::move(file));
  }
  std::erase(retired_, nullptr);
}

/// Zero only if that is certain.
std::uint64_t RunMerger::estimate_alive(const Run& run, WallTime now) const {
  const RunSummary& summary = run.summary();
  std::uint64_t alive = 0;
  if (const auto untimed = summary.rows - summary.timed_rows; untimed > 0) {
    // A message may have an entry beside its own row, or several keys.
    alive = std::min(untimed, 2 * state_.live.count(summary.first_id, summary.last_id));
  }
  if (summary.last_expiry > ticks(now)) {
    const bool mostly_lapsed = summary.mean_expiry / 2 + summary.last_expiry / 2 <= ticks(now);
    alive += mostly_lapsed ? (summary.timed_rows / 4) + 1 : summary.timed_rows;
  }
  return alive;
}

bool RunMerger::is_mostly_garbage(const Run& run, std::uint64_t alive) const {
  // A message may have any number of rows. Such a run would be rewritten again and again.
  const auto earlier = underestimated_.find(run.number());
  return alive * 3 < (earlier != underestimated_.end() ? earlier->second : run.summary().rows);
}

std::uint64_t RunMerger::count_orphans(const Run& run) const {
  return space_.is_short() ? orphans_.count_in(run) : 0;
}

void RunMerger::tend(IndexKind kind, WallTime now) {
  RunList& all = runs(kind);
  state_.index.meter.add(all.size() * 5 * cost::kLookUp);
  for (std::size_t at = all.size(); at-- > 0;) {
    if (merging_.contains(all[at].get())) continue;
    const auto alive = estimate_alive(*all[at], now);
    const auto rows = all[at]->summary().rows;
    const auto orphans = count_orphans(*all[at]);
    if (alive == 0) {
      retired_.push_back(all[at]);
      all.erase(all.begin() + static_cast<std::ptrdiff_t>(at));
    } else if (is_mostly_garbage(*all[at], alive) ||
               orphans * space_.garbage_divisor(false) >= rows) {
      merge(kind, std::span(all).subspan(at, 1), std::min(alive, rows - orphans), now);
    }
  }

  const MergeRule rule = kind == IndexKind::lists ? kListRule
                         : state_.keys.asked()    ? kKeyRule
                                                  : kUnaskedKeyRule;
  for (std::size_t first = 0; first + rule.runs <= all.size(); ++first) {
    const auto group = std::span(all).subspan(first, rule.runs);
    const auto rows = rows_in(group);
    const bool fits = std::ranges::all_of(group, [&](const auto& run) {
      return !merging_.contains(run.get()) &&
             (rows <= kTinyMergeRows || run->summary().rows * 2 <= rows);
    });
    if (fits && rows <= rule.rows_max) merge(kind, group, rows, now);
  }
}

void RunMerger::merge(IndexKind kind, std::span<const std::shared_ptr<const Run>> group,
                      std::uint64_t alive, WallTime now) {
  const auto rows = rows_in(group);
  const JobKind worker = rows <= kShortMergeRows ? JobKind::tidy : JobKind::merge;
  if (busy_kinds_.contains(worker)) return;
  const bool drops_orphans =
      std::ranges::any_of(group, [this](const auto& run) { return count_orphans(*run) > 0; });
  // A filter for all that there was might not fit the disk. One that is too small only costs reads.
  const auto hashes =
      std::min(hashes_in(group), drops_orphans ? (2 * alive) + (rows / 64) + 1 : rows);
  const std::uint64_t bytes = merged_bytes(group, alive, hashes);
  if (bytes > (alive < rows ? space_.room_to_free_space() : space_.room_to_spare())) return;
  space_.claim(bytes);
  busy_kinds_.insert(worker);
  for (const auto& run : group) merging_.insert(run.get());

  const auto job =
      std::make_shared<MergeJob>(MergeJob{kind,
                                          {group.begin(), group.end()},
                                          state_.live.share(),
                                          drops_orphans ? orphans_.owners_for(group) : nullptr,
                                          now,
                                          hashes,
                                          jobs_.new_file_number()});
  jobs_.try_once(
      worker, [this, job] { job->run(jobs_, state_.index.reader); },
      [this, job, worker, bytes, alive, rows](bool /*worked*/) {
        space_.release(bytes);
        busy_kinds_.erase(worker);
        for (const auto& run : job->sources) merging_.erase(run.get());
        if (!job->finished) return;
        RunList& all = runs(job->kind);
        auto place = std::ranges::find(all, job->sources.front());
        place = all.erase(place, place + std::ssize(job->sources));
        if (job->result) all.insert(place, job->result);
        if (job->result && alive * 3 < rows && job->result->summary().rows * 2 > rows) {
          underestimated_[job->number] = alive;
        }
        std::ranges::move(job->sources, std::back_inserter(retired_));
        runs_seen_ = ~std::size_t{0};
      },
      FileName{FileKind::run, job->number}.text());
}

}  // namespace waybill::store
