#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/bodies.h"
#include "store/log.h"
#include "store/log_feed.h"
#include "store/log_reader.h"
#include "store/options.h"
#include "store/pacing.h"
#include "store/scratch.h"
#include "store/state.h"

namespace waybill::store {

class Maintenance;

/// One copy of a new message.
struct Copy {
  List* list = nullptr;
  std::int64_t rank = 0;
  std::int64_t stamp = 0;
};

/// The first `bytes` of a file, which do not change while this is held. Any thread may read them.
struct PinnedFile {
  std::string name;
  std::shared_ptr<File> file;
  std::uint64_t bytes = 0;
};

/// Messages in ordered lists, keys, and named values, on one checksummed log.
///
/// One thread uses it, in turns. Every change shows at once, and all the changes of one turn reach
/// the disk together or not at all. They are safe once `commit_offset()` has reached a
/// `request_sync()` taken after them. Nothing but the constructor, `close` and `IfCold::wait` waits
/// for the disk.
class Store {
 public:
  /// Recovers what is on `disk`. Throws StoreError, and then has changed nothing. `workers` must
  /// have ended all jobs before the store is destroyed.
  Store(Disk& disk, Workers& workers, const Options& options);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  [[nodiscard]] List& list(ListId id) { return state_.list(id); }
  [[nodiscard]] List* find_list(ListId id) { return state_.find_list(id); }

  /// A new message, whose `content` the caller fills before any other call.
  struct Added {
    Row first;  ///< The row of the first copy. The others have the ids that follow.
    char* content = nullptr;
  };

  [[nodiscard]] Added add(std::span<const Copy> copies, bool durable, std::size_t content_bytes,
                          std::uint32_t body_bytes);

  /// Valid until the next call or the end of the turn. Empty if the read was deferred.
  [[nodiscard]] std::string_view content(const Row& row, IfCold if_cold) {
    const char* record = (row.durable() ? log_.blocks() : scratch_.blocks()).find(row.offset);
    if (record == nullptr) record = bodies_.read(row, log_.synced(), if_cold);
    if (record == nullptr) return {};
    const auto start = load<std::uint32_t>(record + offsetof(MessageHeader, content_start));
    return {record + start, row.record_bytes - start};
  }

  /// Opens a message for reading in pieces. Null until it is in a file, which this hastens, and
  /// while its start is being fetched.
  [[nodiscard]] std::unique_ptr<BodyStream> stream(const Row& row);

  /// The memory of messages that will leave it as soon as the disk has taken them.
  [[nodiscard]] std::uint64_t bytes_in_transit() const;

  /// After a deferred read: starts to fetch the contents of the rows that come next.
  void read_ahead(std::span<const Row> rows);

  [[gnu::flatten]] void remove(List& list, const Row& row, Standing standing) {
    remove(list, removal_of(list, row), row.offset, standing);
  }

  /// Lists a message a second time, at `row.rank` of `row.list`, for as long as it exists.
  void add_expiry_entry(List& expiries, const Row& row);

  /// Removes what is waiting, at once as far as anyone can tell. Requires a list in id order, or
  /// one from which nothing is taken.
  void purge(List& list);

  /// Removes what is waiting or taken. The list must not be used again.
  void close(List& list);

  /// A key that lasts as long as `message`, and whose row finds it.
  void add_key(KeyHash key, const Row& message);

  /// A key that lasts until `row.stamp`. The store chooses the id, and the rest is the caller's.
  void add_timed_key(Row row, bool durable) {
    row.id = state_.next_serial;
    put_timed_key(row, durable);
  }

  /// The same with the caller's id. A row with that hash and id is outdated by it, but may still be
  /// among `KeyIndex::all`.
  void put_timed_key(const Row& row, bool durable);

  [[nodiscard]] const KeyIndex& keys() const { return state_.keys; }
  [[nodiscard]] bool exists(const Row& row) const { return state_.live.contains(row); }

  /// A counter that lasts as long as its message.
  [[nodiscard]] std::optional<std::uint64_t> attempts(MessageId id) const {
    const auto found = state_.attempts.find(id);
    return found == state_.attempts.end() ? std::nullopt : std::optional(found->second);
  }
  void set_attempts(const Row& row, std::uint64_t count);

  [[nodiscard]] const Catalog& catalog() const { return state_.catalog(); }

  /// An empty value removes the name.
  void define(std::string_view name, std::string_view value);

  /// What `commit_offset` must reach for the catalog to be safe.
  [[nodiscard]] Offset catalog_end() const { return catalog_end_; }

  [[nodiscard]] MessageId next_id() const { return state_.next_id; }

  /// Has all changes so far written without delay, and returns what `commit_offset` will then be.
  [[nodiscard]] Offset request_sync() {
    pacing_.request_sync();
    return end();
  }
  [[nodiscard]] Offset sync_requested() const { return pacing_.sync_requested(); }
  [[nodiscard]] Offset commit_offset() const { return std::min(log_.synced(), mirrored_); }

  /// Whether consumers may see a message. In a mirrored log they have to wait until it is safe.
  [[nodiscard]] bool deliverable(const Row& row) const {
    return static_cast<std::int64_t>(raw(row.offset)) < deliverable_before_;  // Scratch is below 0.
  }

  /// Whether nothing will become safe until some fault is put right.
  [[nodiscard]] bool stalled() const { return lacks_mirrors || !trouble().empty(); }

  /// Grows with every durable change.
  [[nodiscard]] Offset end() const { return log_.end().offset; }

  /// Whether the disk is behind by more than `factor` times what is normal. The caller should
  /// then add no messages that it can put off.
  [[nodiscard]] bool congested(std::uint64_t factor = 1) const {
    return log_.congested(factor) || maintenance_behind_ >= factor ||
           scratch_.blocks().memory_bytes() >
               (1 + factor) * options_.scratch_bytes + Blocks::kBlockBytes;
  }

  /// Starts the sync that was requested, without the rest of `end_turn`.
  WallTime commit(WallTime now);

  /// Why the disk is refusing work; empty if it is not.
  [[nodiscard]] const std::string& trouble() const { return jobs_.trouble(); }

  /// Commits the turn and starts maintenance. Returns when the next turn is wanted at the latest;
  /// one is also wanted whenever a job has ended.
  [[nodiscard]] WallTime end_turn(WallTime now);

  /// Makes everything safe and writes a last checkpoint.
  void close(WallTime now);

  /// For a broker that has to stop without `close`.
  void cancel_long_jobs() { jobs_.stopping = true; }

  /// The files of a data directory that holds all that is safe now.
  [[nodiscard]] std::vector<PinnedFile> pin_files();

  struct Figures {
    std::uint64_t syncs = 0;
    std::uint64_t bytes_written = 0;
    std::uint64_t files = 0;
  };
  [[nodiscard]] Figures figures();

  [[nodiscard]] Disk& disk() { return jobs_.disk(); }

  // With `Options::mirrored`, a store starts by following another's log, and may later lead.

  /// Appends and applies the batch that comes next. False if it has to wait for a later turn.
  [[nodiscard]] bool follow(const BatchView& batch);

  /// From now on it takes changes of its own, in batches marked with `epoch`. The first holds
  /// a `note` in the catalog, which `catalog_end` does not wait for. Requires `idle`.
  void lead(std::uint64_t epoch, std::string_view note_name, std::string_view note);

  /// Tells whoever leads next which messages have never been delivered. None may be after this.
  void record_stop();

  /// Enough other stores have synced the log up to `offset`. Call it in every turn.
  void set_mirrored(Offset offset);
  bool lacks_mirrors = false;

  [[nodiscard]] std::uint64_t log_id() const { return log_.end().log_id; }
  [[nodiscard]] Offset synced() const { return log_.synced(); }
  [[nodiscard]] Offset sealed() const { return log_.sealed(); }
  [[nodiscard]] bool idle() const { return synced() == end(); }

  /// About how much log follows `offset`.
  [[nodiscard]] std::uint64_t bytes_after(Offset offset) const;

  [[nodiscard]] LogFeed feed(Offset from) { return {log_, bodies_, reader_, from}; }

  /// Returns how many bytes it has read: none while they are being fetched from the disk.
  [[nodiscard]] std::size_t read_pinned(const PinnedFile& file, std::uint64_t position,
                                        std::span<char> out);

 private:
  static Removal removal_of(const List& list, const Row& row) {
    return {list.id(), row.id, segment_of(row.offset), row.record_bytes, row.body_bytes, 1};
  }
  void remove(List& list, const Removal& removal, Offset message, Standing standing) {
    state_.remove(list, removal, standing);
    if (!in_scratch(message)) log_removal(removal, message);
  }
  void log_removal(const Removal& removal, Offset message);
  Log::Room append(RecordType type, std::string_view payload);
  void hide(List& list, MessageId first_id);
  [[nodiscard]] bool sweep();

  Options options_;
  Workers& workers_;
  Jobs jobs_;
  Reader reader_;
  State state_;
  Bodies bodies_;
  Log log_;
  Pacing pacing_;
  Scratch scratch_;
  std::unique_ptr<Maintenance> maintenance_;

  bool following_;
  Offset mirrored_{std::numeric_limits<std::uint64_t>::max()};
  Offset deliver_from_commit_{};
  std::int64_t deliverable_before_ = std::numeric_limits<std::int64_t>::max();

  std::uint64_t maintenance_behind_ = 0;
  Offset catalog_end_{};
  Log::Room last_removal_;
};

}  // namespace waybill::store
