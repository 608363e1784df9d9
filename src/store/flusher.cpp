#include "store/flusher.h"

#include <algorithm>
#include <utility>

#include "store/row_sort.h"

namespace waybill::store {
namespace {

/// Recovery holds the rows of the log's tail in memory, so their number is bounded as well.
constexpr std::uint64_t kFlushesPerCheckpoint = 12;
/// Pruning and flushing look at no more lists than this in a turn.
constexpr std::size_t kUnflushedListsMax = 4096;
/// A checkpoint has to flush all lists at once, so it lets up to this many flushes go first.
constexpr std::uint64_t kFlushesBeforeCheckpointMax = 64;

/// Rows on their way to runs. The worker reads them while the lists still do.
struct Flush {
  std::vector<std::pair<ListId, std::shared_ptr<const Memtable>>> lists;
  std::shared_ptr<const KeyTable> keys;
  std::shared_ptr<const Liveness> live;  ///< Only with `keys`.
  std::uint64_t list_run_number = 0;
  std::uint64_t key_run_number = 0;
  std::shared_ptr<const Run> list_run;
  std::shared_ptr<const Run> key_run;
};

void add_in_order(RunWriter& out, const Memtable& memtable) {
  if (!memtable.sorted) return add_by_rank(out, memtable.rows);
  for (const Row& row : memtable.rows) out.add(row);
}

void write_runs(Disk& disk, Flush& flush, std::uint16_t format) {
  if (!flush.lists.empty()) {
    std::ranges::sort(flush.lists, {}, [](const auto& entry) { return entry.first; });
    RunWriter::Size size;
    for (const auto& [id, memtable] : flush.lists) {
      size.rows_max += memtable->rows.size();
      size.hashes += is_hashed(id) ? memtable->rows.size() : 0;
    }
    RunWriter out(disk, IndexKind::lists, flush.list_run_number, size, format);
    for (const auto& [id, memtable] : flush.lists) add_in_order(out, *memtable);
    flush.list_run = out.finish();
  }
  if (flush.keys) {
    const std::size_t rows = flush.keys->rows().size();
    RunWriter out(disk, IndexKind::keys, flush.key_run_number, {rows, rows}, format);
    add_by_hash(out, flush.keys->rows(), *flush.live);
    flush.key_run = out.finish();
  }
}

void add_runs(const Flush& flush, RunList& list_runs, RunList& key_runs) {
  if (flush.list_run) list_runs.push_back(flush.list_run);
  if (flush.key_run) key_runs.push_back(flush.key_run);
}

}  // namespace

void Flusher::request_checkpoint(bool clean) {
  requested_ = true;
  clean_ = clean;
}

std::uint64_t Flusher::behind() const {
  // A follower learns what is safe from the log that comes next, so it must not wait for that.
  const auto uncovered = next_ready_ ? 0 : uncovered_bytes();
  return std::max({state_.index.memtable_rows / (3 * options_.list_memtable_rows),
                   state_.keys.memtable_rows() / (2 * options_.key_memtable_rows),
                   uncovered / (4 * options_.checkpoint_bytes)});
}

bool Flusher::step(Offset committed) {
  const ListIndex& index = state_.index;
  const bool many_lists = !lists_full_ && index.unflushed_lists >= kUnflushedListsMax;
  if (index.memtable_rows >= prune_at_ || many_lists) prune();
  if (next_ready_ && next_->header.offset <= committed) write_checkpoint();
  if (flushing_) return false;
  const bool due = requested_ || uncovered_bytes() >= options_.checkpoint_bytes ||
                   flushes_ >= kFlushesPerCheckpoint;
  const bool crowded =
      index.unflushed_lists > kUnflushedListsMax && flushes_ < kFlushesBeforeCheckpointMax;
  const bool ready = due && !crowded && !next_ && log_.open_bytes() == 0;
  const bool noting = ready && state_.lists.note_changes();
  if (ready && !noting) {
    prune();
    flush(true);
  } else if (lists_full_ || state_.keys.memtable_rows() >= options_.key_memtable_rows) {
    flush(false);
  }
  return noting;
}

/// Where consumers keep up, rows die here and no run is ever written.
void Flusher::prune() {
  ListIndex& index = state_.index;
  const std::size_t lists = std::min(index.unflushed_lists, kUnflushedListsMax);
  index.meter.add((index.memtable_rows * cost::kRowScan / 2) + (lists * cost::kRow));
  auto next = index.unflushed.begin();
  for (std::size_t left = lists; left > 0; --left) {
    static_cast<List&>(*next++).prune_memtable();
  }
  const auto left = state_.index.memtable_rows;
  prune_at_ = left + std::max<std::size_t>({left, options_.list_memtable_rows / 8, 1});
  lists_full_ = left >= options_.list_memtable_rows * 3 / 4 ||
                index.unflushed_lists >= kUnflushedListsMax * 3 / 4;
}

void Flusher::flush(bool for_checkpoint) {
  const auto flush = std::make_shared<Flush>();
  if (for_checkpoint || lists_full_) {
    const std::size_t all = state_.index.unflushed_lists;
    const std::size_t lists = for_checkpoint ? all : std::min(all, kUnflushedListsMax);
    state_.index.meter.add(lists * cost::kLookUp);
    for (std::size_t left = lists; left > 0; --left) {
      auto& list = static_cast<List&>(state_.index.unflushed.front());
      if (auto rows = list.freeze()) flush->lists.emplace_back(list.id(), std::move(rows));
    }
    prune_at_ = lists_full_ ? options_.list_memtable_rows : 0;
    lists_full_ = false;
  }
  if (for_checkpoint || state_.keys.memtable_rows() >= options_.key_memtable_rows) {
    flush->keys = state_.keys.freeze();
    if (flush->keys) flush->live = state_.live.share();
  }
  flush->list_run_number = jobs_.new_file_number();
  flush->key_run_number = jobs_.new_file_number();
  ++flushes_;
  if (for_checkpoint) {
    const LogEnd& end = log_.end();
    next_ = std::make_shared<Checkpoint>(Checkpoint{jobs_.new_file_number(),
                                                    {.version = jobs_.format(),
                                                     .clean = clean_,
                                                     .log_id = end.log_id,
                                                     .epoch = end.epoch,
                                                     .offset = end.offset}});
    next_changes_ = state_.save(*next_);
    state_.index.meter.add((next_->live_bytes.size() + next_->attempts.size()) * cost::kRow);
    covered_ = log_.bytes_written();
    flushes_ = 0;
    requested_ = false;
  }

  flushing_ = true;
  jobs_.run(
      JobKind::flush, [&jobs = jobs_, flush] { write_runs(jobs.disk(), *flush, jobs.format()); },
      [this, flush, for_checkpoint] {
        add_runs(*flush, state_.index.runs, state_.keys.runs());
        for (const auto& [id, rows] : flush->lists) {
          if (List* list = state_.lists.find(id)) list->frozen_ = nullptr;
        }
        state_.index.meter.add(flush->lists.size() * cost::kLookUp);
        state_.keys.thaw();
        flushing_ = false;
        if (!for_checkpoint) return;
        add_runs(*flush, next_->list_runs, next_->key_runs);
        next_ready_ = true;
      });
}

void Flusher::write_checkpoint() {
  next_ready_ = false;
  const bool has_two = checkpoints_.older != checkpoints_.newer;
  jobs_.run(
      JobKind::flush,
      [&disk = jobs_.disk(), next = next_, previous = checkpoints_.newer,
       changes = std::move(next_changes_), obsolete = has_two ? checkpoints_.older->name() : ""] {
        changes.apply(*previous, *next);
        next->write(disk);
        if (!obsolete.empty()) disk.remove(obsolete);
      },
      [this] { checkpoints_ = {checkpoints_.newer, std::exchange(next_, nullptr)}; });
}

}  // namespace waybill::store
