#include "cluster/history.h"

#include <algorithm>

namespace waybill::cluster {
namespace {

constexpr std::string_view kHistoryName = "~cluster-epochs";
constexpr std::size_t kEpochsMax = 256;

}  // namespace

History history_of(const store::Store& store) {
  const auto found = store.catalog().find(kHistoryName);
  if (found == store.catalog().end()) return {EpochStart{}};
  return store::Decoder(found->second, "the catalog").array<EpochStart>();
}

void begin_epoch(store::Store& store, std::uint64_t epoch) {
  History history = history_of(store);
  history.push_back({epoch, store.end()});
  if (history.size() > kEpochsMax) history.erase(history.begin());
  store::Encoder out;
  out.array(history);
  store.mirror().lead(epoch, kHistoryName, out.finish());
}

std::optional<Offset> agreement(const History& one, Offset one_end, const History& other,
                                Offset other_end) {
  // One leader wrote each epoch, so within the last that both know, one log is a prefix of the
  // other.
  for (auto start = one.rbegin(); start != one.rend(); one_end = (start++)->offset) {
    const auto same = std::ranges::find(other, *start);
    if (same == other.end()) continue;
    return std::min(one_end, same + 1 == other.end() ? other_end : same[1].offset);
  }
  return std::nullopt;
}

}  // namespace waybill::cluster
