#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker/groups/group_rule.h"

namespace waybill::broker {

enum class GroupState : std::uint8_t { ready, busy, retrying, held };

constexpr std::string_view name_of(GroupState state) {
  constexpr std::string_view kNames[] = {"ready", "busy", "retrying", "held"};
  return kNames[static_cast<std::size_t>(state)];
}

struct ListedGroup {
  std::string key;
  std::uint64_t ready = 0;
  std::uint64_t out = 0;
  GroupState state{};
};

struct GroupPage {
  std::vector<ListedGroup> items;
  std::optional<GroupKey> next;
};

struct GroupQuery {
  std::optional<GroupKey> after;
  std::size_t limit = 0;
  std::optional<GroupState> state;
  std::size_t page_bytes = 0;  ///< A page whose keys have reached this ends early.
};

/// Lists the keys of a queue in the order of their hashes, in slices. `done` is called on some
/// later turn. A page may be short while there are more.
void list_groups(Queue& queue, const GroupQuery& query, std::function<void(GroupPage)> done);

}  // namespace waybill::broker
