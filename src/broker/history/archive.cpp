#include "broker/history/archive.h"

#include <algorithm>

namespace waybill::broker {
namespace {

/// Below this, a timeline would get no shorter.
constexpr std::size_t kAllowanceMin = 128;
constexpr Second kSweepEvery = 600;

}  // namespace

Archive::Entry::Entry(Archive& archive) : archive_(archive) {
  archive_.bytes_ += kEntryBytes;
  archive_.swept_.push_back(*this);
}

void Archive::Entry::add(Second second, const Reading& change) {
  archive_.bytes_ -= timeline_.bytes();
  timeline_.add(second, change);
  archive_.bytes_ += timeline_.bytes();
}

void Archive::Entry::make_room() {
  if (!timeline_.is_full()) return;
  const std::size_t allowance = archive_.allowance_;
  thin(archive_.is_crowded() ? std::min(allowance, timeline_.bytes()) : allowance);
}

void Archive::Entry::thin(std::size_t bytes_max) {
  archive_.bytes_ -= timeline_.bytes();
  archive_.meter_.add(timeline_.thin(archive_.now_, bytes_max));
  archive_.bytes_ += timeline_.bytes();
}

void Archive::set_time(Second now) {
  now_ = now;
  if (unswept_.empty() && begin_sweep()) scheduler_.wake(*this, Scheduler::Size::lengthy);
}

bool Archive::begin_sweep() {
  if (is_crowded() && allowance_ > kAllowanceMin) {
    allowance_ = std::max(allowance_ / 4 * 3, kAllowanceMin);
  } else if (now_ - swept_at_ < kSweepEvery) {
    return false;
  } else if (bytes_ < bytes_max_ / 2) {
    allowance_ = std::min(2 * allowance_, kAllowanceMax);
  }
  swept_at_ = now_;
  unswept_.swap(swept_);
  return !unswept_.empty();
}

Progress Archive::run() {
  while (!unswept_.empty() || begin_sweep()) {
    Entry& entry = unswept_.front();
    unswept_.pop_front();
    swept_.push_back(entry);
    meter_.add(cost::kLookUp);
    const Timeline& timeline = entry.timeline();
    if (timeline.bytes() > allowance_ || timeline.is_outdated(now_)) entry.thin(allowance_);
    if (meter_.slice_is_used()) return Progress::more;
  }
  return Progress::done;
}

}  // namespace waybill::broker
