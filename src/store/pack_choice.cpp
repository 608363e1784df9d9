#include "store/pack_choice.h"

#include <algorithm>
#include <utility>

namespace waybill::store {
namespace {

constexpr std::size_t kSourcesMax = 8;

double garbage_share(const PackChoice::Group& group) {
  return 1 - (static_cast<double>(group.live_bytes) / static_cast<double>(group.bytes));
}

}  // namespace

bool PackChoice::is_wasteful(std::uint64_t bytes, std::uint64_t live_bytes) const {
  return live_bytes * 3 < bytes || (bytes - live_bytes) * garbage_divisor_ >= bytes;
}

bool PackChoice::takes(const BodyFile& file, std::uint64_t live_bytes) const {
  const Group joined{.live_bytes = group_.live_bytes + live_bytes};
  if (joined.pack_bytes() > room_) return false;
  if (group_.files.empty()) return true;
  const bool unequal =
      !has_waste_ && group_.live_bytes > std::max(tiny_pack_bytes(), 2 * live_bytes);
  return !unequal && group_.files.size() < kSourcesMax && joined.live_bytes <= pack_bytes_max_ &&
         in_scratch(file.first()) == in_scratch(group_.files.back()->first());
}

void PackChoice::offer(const std::shared_ptr<const BodyFile>& file, std::uint64_t live_bytes) {
  const std::uint64_t bytes = file->size();
  live_bytes = std::min(live_bytes, bytes);
  const bool wasteful = is_wasteful(bytes, live_bytes);
  if (!wasteful && (file->is_segment() || bytes >= small_pack_bytes())) return end_group();
  const bool unequal = !wasteful && live_bytes > std::max(tiny_pack_bytes(), 2 * group_.live_bytes);
  if (unequal || !takes(*file, live_bytes)) end_group();
  if (!takes(*file, live_bytes)) return;
  group_.files.push_back(file);
  group_.bytes += bytes;
  group_.live_bytes += live_bytes;
  has_waste_ |= wasteful;
}

void PackChoice::end_group() {
  Group group = std::exchange(group_, {});
  if (!std::exchange(has_waste_, false) && group.files.size() < 2) return;
  if (best_.files.empty() || garbage_share(group) > garbage_share(best_)) best_ = std::move(group);
}

PackChoice::Group PackChoice::finish() {
  end_group();
  return std::move(best_);
}

}  // namespace waybill::store
