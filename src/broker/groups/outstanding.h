#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <optional>

#include "broker/groups/group_index.h"

namespace waybill::broker {

/// The messages of a grouped queue that consumers have, and those that they have given back.
class Outstanding {
 public:
  struct Taken {
    GroupKey key = 0;
    std::int64_t order = 0;  ///< Its rank in its `Group`.
    Part part{};
  };

  /// Any message up to that id may have been delivered before.
  explicit Outstanding(MessageId delivered_through) : delivered_through_(delivered_through) {}

  [[nodiscard]] bool has(MessageId id) const { return taken_.contains(id); }
  [[nodiscard]] std::uint64_t count(GroupKey key) const {
    const auto found = counts_.find(key);
    return found == counts_.end() ? 0 : found->second;
  }

  void add(MessageId id, const Taken& taken) {
    taken_.emplace(id, taken);
    ++counts_[taken.key];
  }
  [[nodiscard]] std::optional<Taken> remove(MessageId id) {
    const auto found = taken_.find(id);
    if (found == taken_.end()) return std::nullopt;
    const Taken taken = found->second;
    taken_.erase(found);
    if (const auto count = counts_.find(taken.key); --count->second == 0) counts_.erase(count);
    return taken;
  }

  void note_requeued(MessageId id) {
    requeued_.insert(id);
    if (requeued_.size() <= kRequeuedMax) return;
    // To flag too many as redelivered is safe.
    delivered_through_ = std::max(delivered_through_, std::ranges::max(requeued_));
    requeued_ = {};
  }
  void forget_requeued(MessageId id) {
    if (!requeued_.empty()) requeued_.erase(id);
  }
  [[nodiscard]] bool was_delivered(MessageId id) const {
    return id <= delivered_through_ || (!requeued_.empty() && requeued_.contains(id));
  }

 private:
  static constexpr std::size_t kRequeuedMax = 32768;

  boost::unordered_flat_map<MessageId, Taken> taken_;
  boost::unordered_flat_map<GroupKey, std::uint64_t> counts_;
  boost::unordered_flat_set<MessageId> requeued_;
  MessageId delivered_through_;
};

}  // namespace waybill::broker
