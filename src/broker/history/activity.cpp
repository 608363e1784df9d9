#include "broker/history/activity.h"

#include "broker/queues/queue.h"

namespace waybill::broker {

void add_rated(Counters& sum, const Counters& more) {
  for (const auto counter : kRated) sum.*counter += more.*counter;
}

Trend& Trend::operator+=(const Trend& other) {
  add_rated(gained, other.gained);
  ready += other.ready;
  unacked += other.unacked;
  return *this;
}

Activity::Reading Activity::Reading::of(const Counters& counters) {
  Reading reading;
  for (std::size_t at = 0; at < kRated.size(); ++at) {
    reading.counts[at] = static_cast<std::uint32_t>(counters.*kRated[at]);
  }
  return reading;
}

Activity::Reading Activity::Reading::of(const Holder& holder) {
  Reading reading = of(holder.counters());
  if (holder.kind() == Kind::queue) {
    const auto& queue = static_cast<const Queue&>(holder);
    reading.ready = static_cast<std::uint32_t>(queue.ready().count);
    reading.unacked = static_cast<std::uint32_t>(queue.unacked().count);
  }
  return reading;
}

Trend Activity::Reading::since(const Reading& earlier) const {
  Trend trend{.ready = static_cast<std::int32_t>(ready - earlier.ready),
              .unacked = static_cast<std::int32_t>(unacked - earlier.unacked)};
  for (std::size_t at = 0; at < kRated.size(); ++at) {
    trend.gained.*kRated[at] = counts[at] - earlier.counts[at];
  }
  return trend;
}

void Activity::set_time(Duration uptime) {
  const Second second = floor<std::chrono::seconds>(uptime).count();
  span_ = uptime - std::chrono::seconds(second - kWindow);
  if (second == second_) return;
  second_ = second;
  slices_.push_back({second, Reading::of(totals_)});
  while (slices_.front().second < second - kWindow) slices_.pop_front();
}

[[gnu::noinline]] void Activity::note(const Holder& holder) {
  slices_.back().holders.emplace(holder.id(), Reading::of(holder));
}

Trend Activity::trend_of(const Holder& holder) const {
  for (const Slice& slice : slices_) {
    if (const auto found = slice.holders.find(holder.id()); found != slice.holders.end()) {
      return Reading::of(holder).since(found->second);
    }
  }
  return {};
}

Trend Activity::trend_of_totals() const {
  return Reading::of(totals_).since(slices_.front().totals);
}

}  // namespace waybill::broker
