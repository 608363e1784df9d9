#include "broker/history/reading.h"

#include "broker/queues/queue.h"

namespace waybill::broker {

Reading Reading::of(const Counters& counters) {
  Reading reading;
  const auto set = [&reading](Figure figure, std::uint64_t count) {
    reading[figure] = static_cast<std::int64_t>(count);
  };
  set(Figure::published, counters.published);
  set(Figure::pushed, counters.pushed);
  set(Figure::acked, counters.acked);
  set(Figure::pushed_no_ack, counters.pushed_no_ack);
  set(Figure::redelivered, counters.redelivered);
  set(Figure::got, counters.got);
  set(Figure::got_no_ack, counters.got_no_ack);
  set(Figure::taken_in, counters.taken_in);
  set(Figure::routed_on, counters.routed_on);
  return reading;
}

Reading Reading::of(const Holder& holder) {
  Reading reading = of(holder.counters());
  if (holder.kind() == Kind::queue) {
    const auto& queue = static_cast<const Queue&>(holder);
    reading[Figure::ready] = static_cast<std::int64_t>(queue.ready().count);
    reading[Figure::unacked] = static_cast<std::int64_t>(queue.unacked().count);
  }
  return reading;
}

Reading Reading::lengths() const {
  Reading lengths;
  for (const Figure figure : {Figure::ready, Figure::unacked}) lengths[figure] = (*this)[figure];
  return lengths;
}

}  // namespace waybill::broker
