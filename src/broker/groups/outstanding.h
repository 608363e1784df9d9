#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>

#include "broker/groups/group_index.h"

namespace waybill::broker {

/// The messages of a grouped queue that consumers have.
class Outstanding {
 public:
  struct Taken {
    GroupKey key = 0;
    std::int64_t order = 0;  ///< Its rank in its `Group`.
    Part part{};
  };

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

 private:
  boost::unordered_flat_map<MessageId, Taken> taken_;
  boost::unordered_flat_map<GroupKey, std::uint64_t> counts_;
};

}  // namespace waybill::broker
