#include "store/orphaned_keys.h"

#include <algorithm>

namespace waybill::store {
namespace {

/// Keys are in the order of their hashes, so any pages are a fair sample.
constexpr std::size_t kSampledPages = 16;

std::uint64_t estimate_orphans(const Run& run, const Owners& owners, Reader& reader) {
  if (run.summary().timed_rows == 0) return 0;
  std::vector<Row> sample;
  (void)run.read(0, kSampledPages, sample, reader, IfCold::wait);
  const std::uint64_t orphans = std::ranges::count_if(
      sample, [&](const Row& key) { return OrphanedKeys::is_orphan(key, owners); });
  return run.summary().rows * orphans / sample.size();
}

}  // namespace

void OrphanedKeys::survey(const std::shared_ptr<const Checkpoint>& checkpoint) {
  const bool same_catalog = last_.catalog.lock() == checkpoint->catalog;
  if (busy_ || (same_catalog && knows(checkpoint->key_runs))) return;
  busy_ = true;
  const auto next = std::make_shared<Survey>(same_catalog ? last_ : Survey{checkpoint->catalog});
  jobs_.try_once(
      JobKind::tidy,
      [next, checkpoint, &reader = reader_] {
        if (!next->owners) next->owners = std::make_shared<Owners>(owners_in(*checkpoint->catalog));
        const auto earlier = std::exchange(next->counts, {});
        for (const auto& run : checkpoint->key_runs) {
          const auto known = earlier.find(run->number());
          next->counts[run->number()] = known != earlier.end()
                                            ? known->second
                                            : estimate_orphans(*run, *next->owners, reader);
        }
      },
      [this, next](bool worked) {
        busy_ = false;
        if (worked) last_ = std::move(*next);
      });
}

std::uint64_t OrphanedKeys::count_in(const Run& run) const {
  const auto found = last_.counts.find(run.number());
  return found != last_.counts.end() ? found->second : 0;
}

std::shared_ptr<const Owners> OrphanedKeys::owners_for(
    std::span<const std::shared_ptr<const Run>> runs) const {
  return knows(runs) ? last_.owners : nullptr;
}

bool OrphanedKeys::knows(std::span<const std::shared_ptr<const Run>> runs) const {
  return std::ranges::all_of(runs, [&](auto& run) { return last_.counts.contains(run->number()); });
}

}  // namespace waybill::store
