#pragma once

#include <array>
#include <cstdint>

#include "broker/groups/group_index.h"
#include "broker/scheduler.h"
#include "store/row_deque.h"

namespace waybill::broker {

/// What memory knows of one key: its first ready messages, and how many are retrying or held. All
/// of that is also in the `GroupIndex`, so it may be forgotten at any time.
///
/// A cached entry has no list, and its rank is the id by which it takes its place.
class Group {
 public:
  /// Makes it that of another key. Unless that `is_new`, the index may have messages of it.
  void begin(GroupKey key, bool is_new);

  [[nodiscard]] GroupKey key() const { return key_; }
  [[nodiscard]] std::size_t memory_bytes() const {
    return sizeof(Group) + ((ready_[0].capacity() + ready_[1].capacity()) * sizeof(Row));
  }

  /// How many are retrying or held, as far as is known.
  [[nodiscard]] std::uint64_t away() const { return away_; }
  [[nodiscard]] bool may_have_ready() const {
    return !ready_[0].empty() || !ready_[1].empty() || has_more(Part::returned) ||
           has_more(Part::ready);
  }
  /// Whether it is known to have no message but those that consumers have.
  [[nodiscard]] bool is_empty() const {
    return !may_have_ready() && away_ == 0 && !has_more(Part::held) && !has_more(Part::retrying);
  }

  /// For a message with a higher id than any before. Past `rows_max` it is left to the index.
  void add_ready(Part part, const Row& entry, std::size_t rows_max);
  void put_back(Part part, const Row& entry);
  void add_away(Part part) { away_ += has_more(part) ? 0 : 1; }
  void remove_away(Part part, MessageId id) { away_ -= knows(part, id) ? 1 : 0; }

  /// Reads on from where it was, and is `done` once `away` is exact.
  [[nodiscard]] Progress count_away(const GroupIndex& index);
  /// For a key without a limit, where they make no difference.
  void ignore_away() { cursors_[0] = cursors_[1] = {}; }

  /// Whether the index has to be read before `front` can be told.
  [[nodiscard]] bool lacks(Part part) const { return rows(part).empty() && has_more(part); }
  [[nodiscard]] MessageId read_through(Part part) const { return cursor(part).through; }
  /// Takes in a page of the index, whose entries have been made fit for the cache.
  void add_page(Part part, const store::Page& page);

  /// The part whose first message goes next. Requires one that is cached, and that it lacks none.
  [[nodiscard]] Part front_part() const {
    const bool returned_first =
        ready_[1].empty() ||
        (!ready_[0].empty() && ready_[0].front().rank <= ready_[1].front().rank);
    return returned_first ? Part::returned : Part::ready;
  }
  [[nodiscard]] const Row& front(Part part) const { return rows(part).front(); }
  void pop(Part part) { rows(part).pop_front(); }

 private:
  /// How far one part of the index has been read.
  struct Cursor {
    MessageId through{};
    bool has_more = false;
  };

  [[nodiscard]] Cursor& cursor(Part part) { return cursors_[static_cast<int>(part)]; }
  [[nodiscard]] const Cursor& cursor(Part part) const { return cursors_[static_cast<int>(part)]; }
  [[nodiscard]] bool has_more(Part part) const { return cursor(part).has_more; }
  [[nodiscard]] bool knows(Part part, MessageId id) const {
    return !has_more(part) || id <= cursor(part).through;
  }
  [[nodiscard]] store::RowDeque& rows(Part part) { return ready_[part == Part::ready ? 1 : 0]; }
  [[nodiscard]] const store::RowDeque& rows(Part part) const {
    return ready_[part == Part::ready ? 1 : 0];
  }
  void cache(Part part, const Row& entry);

  GroupKey key_ = 0;
  std::uint64_t away_ = 0;
  std::array<Cursor, kParts.size()> cursors_;
  std::array<store::RowDeque, 2> ready_;  ///< Those that have returned, and the others.
};

/// The most ready messages of one key and part that are read or kept at a time.
inline constexpr std::size_t kGroupRowsMax = 1024;

}  // namespace waybill::broker
