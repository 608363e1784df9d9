#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/work.h"
#include "store/body_buffer.h"
#include "store/contents.h"
#include "store/keys.h"
#include "store/mirror.h"
#include "store/options.h"
#include "store/pinned_file.h"
#include "store/scrubber.h"
#include "store/space.h"
#include "store/sweeper.h"

namespace waybill::store {

class Maintenance;

/// One copy of a new message.
struct Copy {
  List* list = nullptr;
  std::int64_t rank = 0;
  std::int64_t stamp = 0;
};

/// The body of a new message.
struct Body {
  std::uint32_t size = 0;
  std::string_view bytes;        ///< May be left out if the body `is_shared`.
  Offset stored{};               ///< Where the store has it already: the `body` of an earlier row.
  BodyBuffer* buffer = nullptr;  ///< Holds `bytes`, and may be taken over.

  /// A restart could not tell which durable bodies only transient messages had kept.
  [[nodiscard]] bool is_shared(bool durable) const {
    return stored != Offset{} && in_scratch(stored) != durable;
  }
};

/// Messages in ordered lists, keys, and named values, on one checksummed log.
///
/// One thread uses it, in turns. Every change shows at once, and all the changes of one turn reach
/// the disk together or not at all. They are safe once `commit_offset` has reached what a later
/// `request_sync` returned. Nothing but the constructor, `close` and `IfCold::wait` waits for the
/// disk.
class Store {
 public:
  /// Recovers what is on `disk`. Throws StoreError, and then has changed nothing. `workers` must
  /// have ended all jobs before the store is destroyed.
  Store(Disk& disk, Workers& workers, const Options& options);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  [[nodiscard]] Contents& contents() { return contents_; }
  [[nodiscard]] Keys& keys() { return keys_; }
  [[nodiscard]] Mirror& mirror() { return mirror_; }
  [[nodiscard]] const Mirror& mirror() const { return mirror_; }
  [[nodiscard]] Mender& mender() { return mender_; }
  [[nodiscard]] const Congestion& congestion() const { return congestion_; }
  [[nodiscard]] Space& space() { return space_; }
  [[nodiscard]] WorkMeter& meter() { return meter_; }
  [[nodiscard]] Disk& disk() { return jobs_.disk(); }

  /// Makes it if need be. It stays at one address until it is closed.
  [[nodiscard]] List& list(ListId id) { return state_.lists.open(id); }
  [[nodiscard]] List* find_list(ListId id) { return state_.lists.find(id); }

  /// A new message, whose `head` the caller fills before any other call.
  struct Added {
    Row first;  ///< The row of the first copy. The others have the ids that follow.
    char* head = nullptr;
  };
  /// A stored body must be that of a message that existed in this turn.
  [[nodiscard]] Added add(std::span<const Copy> copies, bool durable, std::size_t head_bytes,
                          const Body& body);
  [[gnu::flatten]] void remove(List& list, const Row& row, Standing standing) {
    journal_.remove(list, row, standing);
  }
  /// Lists a message a second time, at `row.rank` of `row.list`, for as long as it exists.
  void add_entry(List& entries, const Row& row);

  /// Removes what is waiting, at once as far as anyone can tell. Requires a list in id order, or
  /// one from which nothing is taken.
  void purge(List& list) { sweeper_.purge(list); }
  /// Removes what is waiting or taken. The list must not be used again.
  void close(List& list) { sweeper_.close(list); }

  /// A counter that lasts as long as its message.
  [[nodiscard]] std::optional<std::uint64_t> attempts(MessageId id) const {
    const auto found = state_.attempts.find(id);
    return found == state_.attempts.end() ? std::nullopt : std::optional(found->second);
  }
  void set_attempts(const Row& row, std::uint64_t count) { journal_.set_attempts(row.id, count); }
  /// Writes nothing, so only the next checkpoint makes it safe.
  void set_attempts_in_memory(const Row& row, std::uint64_t count) {
    state_.attempts[row.id] = count;
  }
  /// They are all in memory, and each checkpoint copies them.
  [[nodiscard]] bool has_many_attempts() const {
    return state_.attempts.size() >= options_.attempts_max;
  }

  /// Makes a taken message wait again. Requires a list in id order.
  void put_back(List& list, const Row& row) {
    if (list.is_picked(row.id)) journal_.mark_taken(row.id);
    list.put_back(row);
  }
  /// Whether a message of a list in id order may have been taken before, also before a restart.
  [[nodiscard]] bool was_taken(const List& list, const Row& row) const {
    return list.was_taken(row) || (!state_.attempts.empty() && state_.attempts.contains(row.id));
  }

  [[nodiscard]] const Catalog& catalog() const { return state_.catalog.entries(); }
  /// An empty value removes the name.
  void define(std::string_view name, std::string_view value) { journal_.define(name, value); }
  /// What `commit_offset` must reach for the catalog to be safe.
  [[nodiscard]] Offset catalog_end() const { return journal_.catalog_end(); }

  [[nodiscard]] MessageId next_id() const { return state_.next_id; }

  /// Has all changes so far written soon, and returns what `commit_offset` will then be.
  /// See `Pacing` for `waiters`.
  [[nodiscard]] Offset request_sync(std::uint64_t waiters = 0) {
    pacing_.request_sync(waiters);
    return end();
  }
  [[nodiscard]] Offset sync_requested() const { return pacing_.sync_requested(); }
  /// All before it is synced, here and on enough mirrors.
  [[nodiscard]] Offset commit_offset() const { return mirror_.commit_offset(); }
  /// Whether consumers may see a message. In a mirrored log that waits until it is committed.
  [[nodiscard]] bool deliverable(const Row& row) const {
    // Scratch offsets are below 0.
    return static_cast<std::int64_t>(raw(row.offset)) < mirror_.deliverable_before_;
  }
  /// Whether nothing will be committed until some fault is put right.
  [[nodiscard]] bool stalled() const { return mirror_.lacks_copies() || !jobs_.trouble().empty(); }
  /// Why publishers must wait: the disk refuses work, or is full. Empty if neither.
  [[nodiscard]] const std::string& trouble() const {
    return jobs_.trouble().empty() ? space_.trouble() : jobs_.trouble();
  }
  /// Whether the disk is too full or too far behind for what deliveries and requeues write. Those
  /// never wait for it, so they must then write nothing, or their records would fill the memory.
  [[nodiscard]] bool is_overwhelmed() const { return !trouble().empty() || congestion_.exceeds(3); }
  /// Grows with every durable change.
  [[nodiscard]] Offset end() const { return log_.end().offset; }

  /// Grows whenever something that had to wait for the disk may be able to go on.
  [[nodiscard]] std::uint64_t jobs_ended() const { return jobs_.ended() + reader_.fetches_ended(); }

  /// Starts the sync that was requested, without the rest of `end_turn`.
  WallTime commit(WallTime now);
  /// Commits the turn and starts maintenance. Returns when the next turn is wanted at the latest;
  /// one is also wanted whenever a job has ended.
  [[nodiscard]] WallTime end_turn(WallTime now);

  /// Makes everything safe and writes a last checkpoint.
  void close(WallTime now);
  /// For a broker that has to stop without `close`.
  void cancel_long_jobs() { jobs_.stopping = true; }

  /// The files of a data directory that holds all that is committed now.
  [[nodiscard]] std::vector<PinnedFile> pin_files();

  struct Figures {
    std::uint64_t syncs = 0;
    std::uint64_t bytes_written = 0;
    std::uint64_t files = 0;
    std::uint64_t stored_bytes = 0;  ///< In segments and packs.
  };
  [[nodiscard]] Figures figures();

 private:
  [[nodiscard]] Log::Room append(bool durable, std::size_t bytes) {
    congestion_.load_ += bytes;
    return durable ? log_.append(bytes) : scratch_.append(bytes);
  }
  [[nodiscard, gnu::noinline]] Added add_apart(std::span<const Copy> copies, bool durable,
                                               std::size_t head_bytes, const Body& body);
  [[nodiscard]] Offset add_body(const Body& body, bool durable, std::size_t copies);

  Options options_;
  Workers& workers_;
  WorkMeter meter_;
  Jobs jobs_;
  Reader reader_;
  State state_;
  Bodies bodies_;
  Log log_;
  Pacing pacing_;
  Scratch scratch_;
  Journal journal_;
  Congestion congestion_;
  Space space_;
  Mender mender_;
  Scrubber scrubber_;
  Contents contents_;
  Keys keys_;
  Sweeper sweeper_;
  Mirror mirror_;
  std::unique_ptr<Maintenance> maintenance_;
};

}  // namespace waybill::store
