#include "broker/streams/stream.h"

#include "broker/broker.h"
#include "broker/definitions.h"

namespace waybill::broker {

Stream::Stream(Queue& queue)
    : queue_(queue),
      log_(*queue.lanes().front()),
      next_offset_(std::max(log_.last().rank + 1, Definitions::next_offset_of(queue))) {}

std::int64_t Stream::first_offset() const {
  if (log_.waiting().count == 0) return next_offset_;
  if (const Row* front = log_.front()) first_offset_ = front->rank;
  return first_offset_;
}

void Stream::on_added(const Row& row) {
  time_index_.on_added(row, next_offset_ - 1);
  next_offset_ = row.rank + 1;
  retention_.on_added(row);
  readers_.on_added(row);
}

void Stream::close() {
  time_index_.close();
  retention_.cancel();
}

}  // namespace waybill::broker
