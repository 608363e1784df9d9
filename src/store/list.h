#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/work.h"
#include "store/id_set.h"
#include "store/passed_places.h"
#include "store/purges.h"
#include "store/rank_chains.h"
#include "store/reader.h"
#include "store/records.h"
#include "store/returned_rows.h"
#include "store/row_deque.h"
#include "store/run.h"

namespace waybill::store {

class List;

/// Rows of one list that are not in a run yet.
struct Memtable {
  std::vector<Row> rows;
  bool sorted = true;
  mutable std::unique_ptr<RankChains> chains;  ///< Made by the first look-up of a rank.
};

/// A list's place in one of the chains of `ListIndex`. It leaves the chain when it is destroyed.
template <typename Tag>
using ListLink =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <typename Tag>
struct Chained : ListLink<Tag> {};
template <typename Tag>
using ListChain = boost::intrusive::list<Chained<Tag>, boost::intrusive::base_hook<ListLink<Tag>>,
                                         boost::intrusive::constant_time_size<false>>;
struct Unflushed;
struct Unsaved;
struct Used;

/// What the lists of one store share.
struct ListIndex {
  const Liveness& live;
  Reader& reader;
  WorkMeter& meter;
  RunList runs;
  ListChain<Unflushed> unflushed;  ///< Those that may have rows in their memtables.
  ListChain<Unsaved> unsaved;      ///< Those that differ from the last checkpoint.
  ListChain<Used> used;            ///< Those that may have memory to give back.
  std::size_t unflushed_lists = 0;
  std::size_t paging_lists = 0;  ///< Those whose windows have grown.
  std::size_t memtable_rows = 0;
  bool wants_turn = false;  ///< A list stopped in the middle of a long stretch of garbage.
};

/// What a checkpoint keeps of a list, beside its purges.
struct SavedList {
  ListId id{};
  Tally durable;
  Place floor;  ///< Nothing that still exists lies at or before it.
  Place last;
  MessageId taken_through{};
  std::int64_t highest_stamp = 0;
  std::uint32_t closed = 0;
  std::uint32_t spares = 0;  ///< 1 if its purges spare some messages.
};

/// A stretch of a list.
struct Page {
  std::vector<Row> rows;
  Place reached;  ///< Where to go on from.
  bool at_end = false;
  bool deferred = false;
};

/// Messages in the order of their places: a queue's backlog, its timers, or its parked area.
///
/// Only a window at the front is in memory. Everything is also in the index, first as memtable rows
/// and then in runs, from where the window is refilled. A message is *waiting* until it is removed
/// or *taken*. Being taken is not stored: after a restart the message waits again.
class List : public Chained<Unflushed>, public Chained<Unsaved>, public Chained<Used> {
 public:
  static constexpr std::uint64_t kExactHistogramMax = 20000;
  /// Bounds the time that one call spends stepping over garbage.
  static constexpr std::size_t kRowsExaminedMax = 16384;

  List(ListId id, ListIndex& index) : id_(id), index_(index) {}
  List(const SavedList& saved, Purges purges, ListIndex& index);
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List();

  [[nodiscard]] ListId id() const { return id_; }
  [[nodiscard]] Tally waiting() const { return both(waiting_); }
  [[nodiscard]] Tally taken() const { return both(taken_); }

  /// Of all the rows that it has had.
  [[nodiscard]] Place last() const { return last_; }
  [[nodiscard]] std::int64_t highest_stamp() const { return highest_stamp_; }

  /// The first waiting row. Null if there is none, or none yet: see `exhausted`.
  [[nodiscard]] const Row* front() { return picked_ ? first_unpicked() : first_held(); }

  /// When `front` is null and this is false, rows are on their way: ask again on a later turn.
  [[nodiscard]] bool exhausted() const {
    return returned_.empty() && window_.empty() && horizon_ >= last_;
  }

  /// The rows at the front that are in memory, perhaps with some that are gone.
  [[nodiscard]] std::span<const Row> window() const { return window_.rows(); }

  /// Takes the row that `front` has just returned.
  void take() {
    touch();
    if (!returned_.empty()) [[unlikely]] {
      move(returned_.front(), waiting_, taken_);
      return returned_.pop_front();
    }
    const Row& row = window_.front();
    move(row, waiting_, taken_);
    taken_through_ = std::max(taken_through_, last_taken_ = row.id);
    pass();
  }

  /// Takes any waiting row, out of turn. Requires a list in id order.
  void pick(const Row& row);

  /// Spares the next `front` a look at the row that it has just returned, which is now removed.
  void skip_removed() { returned_.empty() ? window_.pop_front() : returned_.pop_front(); }

  /// Steps over the expiry entry that `front` has just returned. It fires again after a restart if
  /// its message still exists.
  void pass() {
    if (window_.front().durable()) passed_.add(window_.front().place(), index_.live.durable);
    window_.pop_front();
  }

  /// Requires a list in id order.
  void put_back(const Row& row);

  [[nodiscard]] bool is_waiting(const Row& row) const {
    return holds_unpicked(row) && (row.place() > horizon_ || window_.contains(row.place()) ||
                                   returned_.contains(row.place()));
  }

  /// For a list in id order: whether this row may have been taken in turn, also before a restart.
  [[nodiscard]] bool was_taken(const Row& row) const { return row.id <= ever_taken_through(); }
  [[nodiscard]] bool is_picked(MessageId id) const { return picked_ && picked_->contains(id); }

  /// Whether the row's message exists and has not been purged.
  [[nodiscard]] bool holds(const Row& row) const {
    return index_.live.contains(row) && (purges_.empty() || !is_purged(row.id));
  }

  [[nodiscard, gnu::noinline]] bool is_purged(MessageId id) const;

  /// Up to `limit` waiting rows after a place. It may return fewer before the end.
  [[nodiscard]] Page browse(Place after, std::size_t limit, IfCold if_cold) const;

  /// The same, with the rows that are taken.
  [[nodiscard]] Page browse_all(Place after, std::size_t limit, IfCold if_cold) const;
  /// The same for the rows with the rank of `after`, in a list that `is_hashed`.
  [[nodiscard]] Page with_rank(Place after, std::size_t limit, IfCold if_cold) const;

  /// How many waiting rows rank below each bound and not below the one before. Lists longer than
  /// `kExactHistogramMax` are estimated from page boundaries.
  [[nodiscard]] std::vector<std::uint64_t> histogram(std::span<const std::int64_t> bounds) const;

 private:
  friend class State;
  friend class Lists;
  friend class Sweeper;
  friend class Flusher;

  using Tallies = std::array<Tally, 2>;  // Transient, then durable.
  using Ids = boost::unordered_flat_set<MessageId>;

  static constexpr std::size_t kWindowMin = 32;
  static constexpr std::size_t kWindowMax = 2048;

  static Tally both(const Tallies& tallies) { return Tally(tallies[0]) += tallies[1]; }
  static void move(const Row& row, Tallies& from, Tallies& to) {
    from[row.durable() ? 1 : 0] -= {1, row.body_bytes};
    to[row.durable() ? 1 : 0] += {1, row.body_bytes};
  }

  void insert(const Row& row) {
    if (!Chained<Unflushed>::is_linked()) enlist();
    touch();
    const Place place = row.place();
    if (!memtable_.rows.empty() && place < memtable_.rows.back().place()) memtable_.sorted = false;
    copy_fields(row, memtable_.rows.emplace_back());
    ++index_.memtable_rows;
    if (place <= horizon_) {
      insert_within_window(row);
    } else if (horizon_ >= last_ && window_.size() < window_rows_) {
      window_.push_back(row);
      horizon_ = place;
    }
    last_ = std::max(last_, place);
    highest_stamp_ = std::max(highest_stamp_, row.stamp);
  }

  /// Call it when anything changes that a checkpoint keeps.
  void touch() {
    if (!Chained<Unsaved>::is_linked()) index_.unsaved.push_back(*this);
    if (!Chained<Used>::is_linked()) index_.used.push_back(*this);
  }
  [[nodiscard]] MessageId ever_taken_through() const {
    return std::max(taken_through_, taken_before_start_);
  }
  [[nodiscard]] bool holds_unpicked(const Row& row) const {
    return holds(row) && !is_picked(row.id);
  }
  [[nodiscard]] const Row* first_held() {
    if (!returned_.empty()) [[unlikely]] {
      if (const Row* row = first_returned()) return row;
    }
    for (; !window_.empty(); window_.pop_front()) {
      if (holds(window_.front())) return &window_.front();
    }
    return exhausted() ? nullptr : refill();
  }
  [[nodiscard, gnu::noinline]] const Row* first_unpicked();
  [[gnu::noinline]] void forget_pick(MessageId id) { picked_->erase(id); }
  [[gnu::noinline]] void enlist();
  [[nodiscard, gnu::noinline]] const Row* first_returned();
  [[gnu::noinline]] void insert_within_window(const Row& row);
  [[nodiscard]] const Row* refill();
  void resize_window(std::size_t rows);
  template <typename Wanted>
  [[nodiscard]] Page scan(Place after, Place last, std::size_t limit, IfCold if_cold,
                          const Wanted& wanted) const;
  [[nodiscard]] Page next_to_sweep(std::size_t limit) const;
  [[nodiscard]] Place floor() const;
  [[nodiscard]] SavedList save() const;

  /// Skips to the end. Requires that nothing is waiting.
  void skip_all();

  void prune_memtable();
  [[nodiscard]] std::shared_ptr<const Memtable> freeze();
  void release_memory();

  ListId id_;
  ListIndex& index_;
  Tallies waiting_{};
  Tallies taken_{};

  ReturnedRows returned_;  ///< They all lie before the window.
  RowDeque window_;        ///< Every other waiting row up to `horizon_`.
  std::size_t window_rows_ = kWindowMin;
  Place horizon_;
  Place last_;  ///< No row lies after it.
  std::int64_t highest_stamp_ = 0;

  Memtable memtable_;
  std::shared_ptr<const Memtable> frozen_;  ///< Being written to a run.
  Place last_flushed_;

  PassedPlaces passed_;
  MessageId last_taken_{};  ///< From the window. No later message is taken now, unless picked.
  /// Taken, though their rows are still in place. Once `front` has come by, they are taken as
  /// usual.
  std::unique_ptr<Ids> picked_;
  MessageId taken_through_{};
  MessageId taken_before_start_{};

  Purges purges_;
  std::uint8_t few_rows_flushed_ = 0;
  bool durable_ = false;  ///< The log has named it.
  bool closed_ = false;
};

}  // namespace waybill::store
