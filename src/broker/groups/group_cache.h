#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "broker/groups/group.h"

namespace waybill::broker {

/// Keeps the groups of all queues within one budget, and forgets those that were used longest ago.
///
/// A queue's groups belong to an epoch. To be rid of them all it begins another, and they age out.
class GroupCache {
 public:
  enum class Epoch : std::uint64_t {};

  struct Slot : boost::intrusive::list_base_hook<> {
    Epoch epoch{};
    Group group;
    std::uint64_t turn = 0;  ///< Its last in the `Round`, or 0 if none is known.
    bool rests = false;      ///< It waits for its rate.
    std::size_t charged_bytes = 0;
  };

  explicit GroupCache(std::uint64_t bytes_max) : bytes_max_(bytes_max) {}
  GroupCache(const GroupCache&) = delete;
  GroupCache& operator=(const GroupCache&) = delete;
  ~GroupCache() { by_use_.clear(); }

  [[nodiscard]] Epoch begin_epoch();
  void end_epoch(Epoch epoch) { intact_.erase(epoch); }
  /// Whether none of its groups has been forgotten.
  [[nodiscard]] bool is_intact(Epoch epoch) const { return intact_.contains(epoch); }

  /// Finds or makes it, and may forget others. `all_known` says that the epoch has been told of
  /// every key that the index has.
  [[nodiscard]] Slot& use(Epoch epoch, GroupKey key, bool all_known);
  [[nodiscard]] bool has(Epoch epoch, GroupKey key) const { return slots_.contains({epoch, key}); }
  /// Call it after a group may have grown.
  void charge(Slot& slot) {
    const std::size_t bytes = slot.group.memory_bytes() + kSlotOverheadBytes;
    bytes_ += bytes - std::exchange(slot.charged_bytes, bytes);
  }
  void erase(Slot& slot);

  /// About how many small groups fit.
  [[nodiscard]] std::size_t groups_max() const { return bytes_max_ / (2 * sizeof(Slot)); }
  /// How many ready messages each group may keep.
  [[nodiscard]] std::size_t rows_each() const;

 private:
  static constexpr std::size_t kSlotOverheadBytes = 128;

  using Name = std::pair<Epoch, GroupKey>;
  struct NameHash {
    std::size_t operator()(const Name& name) const {
      return static_cast<std::size_t>(name.first) + static_cast<std::size_t>(name.second);
    }
  };

  [[nodiscard]] std::unique_ptr<Slot> take_spare();

  std::uint64_t bytes_max_;
  std::uint64_t bytes_ = 0;
  std::uint64_t epochs_ = 0;
  boost::unordered_flat_set<Epoch> intact_;
  boost::unordered_flat_map<Name, std::unique_ptr<Slot>, NameHash> slots_;
  /// In a queue that keeps up, a group ends with nearly every message, and another begins.
  std::vector<std::unique_ptr<Slot>> spares_;
  boost::intrusive::list<Slot, boost::intrusive::constant_time_size<false>> by_use_;
};

}  // namespace waybill::broker
