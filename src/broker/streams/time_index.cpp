#include "broker/streams/time_index.h"

#include "broker/queues/queue.h"
#include "broker/streams/stream.h"

namespace waybill::broker {

TimeIndex::TimeIndex(Stream& stream)
    : stream_(stream),
      entries_(stream.queue().store().find_list(stream.queue().list_id(Area::arrivals))) {}

void TimeIndex::add(const Row& row, std::int64_t previous) {
  Queue& queue = stream_.queue();
  Row entry = row;
  entry.list = queue.list_id(Area::arrivals);
  entry.rank = row.stamp;
  entry.stamp = block_start(previous);
  if (entries_ == nullptr) entries_ = &queue.store().list(entry.list);
  queue.store().add_entry(*entries_, entry);
}

void TimeIndex::trim() {
  if (entries_ != nullptr) (void)entries_->front();
}

void TimeIndex::close() {
  if (entries_ != nullptr) stream_.queue().store().close(*std::exchange(entries_, nullptr));
}

Progress TimeIndex::look_up(Seek& seek, WallTime time) const {
  store::Page page{.at_end = true};
  if (entries_ != nullptr) {
    page = entries_->browse(std::max(seek.after, Place{ticks(time)}), 1, IfCold::defer);
  }
  seek.after = page.reached;
  if (!page.rows.empty()) {
    seek.offset = page.rows.front().stamp;
  } else if (page.at_end) {
    seek.offset = block_start(stream_.next_offset() - 1);
  }
  return page.deferred && !seek.offset ? Progress::waiting : Progress::more;
}

Progress TimeIndex::advance(Seek& seek, WallTime time) const {
  stream_.queue().store().meter().add(cost::kLookUp);
  if (!seek.offset) return look_up(seek, time);
  if (*seek.offset <= stream_.first_offset()) return Progress::done;
  const store::Page page = stream_.log().browse({*seek.offset}, 1, IfCold::defer);
  if (page.rows.empty() && page.deferred) return Progress::waiting;
  if (!page.rows.empty() && page.rows.front().stamp < ticks(time)) return Progress::done;
  // An entry goes with its message, so where that was damaged, the place is further back.
  seek.step = std::min(seek.step, *seek.offset);
  *seek.offset -= seek.step;
  seek.step *= 2;
  return Progress::more;
}

}  // namespace waybill::broker
