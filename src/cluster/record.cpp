#include "cluster/record.h"

#include <fmt/core.h>

#include <algorithm>

#include "server/server.h"

namespace waybill::cluster {

std::uint64_t new_id() { return (server::random_number() >> 12U) | (1ULL << 52U); }

bool Record::has(std::uint64_t id) const {
  return std::ranges::find(in_sync, id, &Member::id) != in_sync.end();
}

void Record::advance(std::uint64_t random) {
  constexpr std::size_t kStampsMax = 64;
  ++version;
  stamps.push_back(static_cast<std::uint32_t>(random));
  if (stamps.size() > kStampsMax) stamps.erase(stamps.begin());
}

bool Record::descends_from(std::uint64_t old_version, std::uint32_t stamp) const {
  if (version < old_version) return false;
  const auto age = version - old_version;
  return age >= stamps.size() || stamps[stamps.size() - 1 - age] == stamp;
}

std::string unread_format(std::string_view who, std::uint64_t format, std::uint64_t newest) {
  return fmt::format("the cluster has format version {}, and {} reads only up to {}; upgrade it",
                     format, who, newest);
}

const Presence* View::leader() const {
  if (!record) return nullptr;
  const auto found = std::ranges::find(present, record->leader_run, &Presence::run);
  return found == present.end() ? nullptr : &*found;
}

}  // namespace waybill::cluster
