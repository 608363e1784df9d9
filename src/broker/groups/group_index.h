#pragma once

#include <array>
#include <cstdint>

#include "broker/groups/group_rule.h"

namespace waybill::broker {

/// What a message is to its group. Stored on disk by number.
enum class Part : std::uint8_t {
  held,      ///< Parked, and still out.
  retrying,  ///< Waiting for a retry, and still out.
  returned,  ///< Ready again after one of those two. It has a new id, but keeps its place.
  ready,
};
inline constexpr std::array kParts = {Part::held, Part::retrying, Part::returned, Part::ready};

constexpr bool is_out(Part part) { return part < Part::returned; }

/// Lists a grouped queue's messages a second time, by key and then by id, in a list for each part.
/// An entry lasts as long as its message, so whatever ends a message need not know of it.
class GroupIndex {
 public:
  /// Opens the lists of the grouping with that id.
  GroupIndex(store::Store& store, ObjectId id);

  [[nodiscard]] ObjectId id() const { return id_; }
  [[nodiscard]] const store::List& list(Part part) const { return *lists_[static_cast<int>(part)]; }

  /// Returns the entry. See `Queue::row_of_entry`.
  Row add(Part part, GroupKey key, const Row& message);
  [[nodiscard]] store::Page find(Part part, GroupKey key, MessageId after,
                                 std::size_t limit) const {
    return list(part).with_rank({key, after}, limit, IfCold::defer);
  }
  /// It may wait for the disk.
  [[nodiscard]] bool has_any(Part part, GroupKey key) const;

  void close();

 private:
  store::Store& store_;
  ObjectId id_;
  std::array<store::List*, kParts.size()> lists_{};
};

}  // namespace waybill::broker
