#include "server/confirms.h"

#include <utility>

#include "amqp/methods.h"

namespace waybill::server {

void Confirms::add_group(store::Store& store, bool ack) {
  const store::Offset safe_at = std::exchange(durable_, false) ? store.promise() : store::Offset{};
  if (!groups_.empty() && groups_.back().ack == ack && safe_at <= groups_.back().safe_at) {
    groups_.back().through = published_;
  } else {
    groups_.push_back({safe_at, published_, ack});
  }
  sealed_ = published_;
}

void Confirms::nack(store::Store& store, bool durable) {
  seal(store);
  ack(durable);
  add_group(store, false);
}

void Confirms::write_due(store::Offset safe, Buffer& out, std::uint16_t channel) {
  auto group = groups_.begin();
  for (; group != groups_.end() && group->safe_at <= safe; ++group) {
    const auto next = group + 1;
    if (next != groups_.end() && next->safe_at <= safe && next->ack == group->ack) continue;
    const bool multiple = group->through - std::exchange(confirmed_, group->through) > 1;
    if (group->ack) {
      write_method(out, channel, amqp::BasicAck{group->through, multiple});
    } else {
      write_method(out, channel, amqp::BasicNack{group->through, multiple, false});
    }
  }
  groups_.erase(groups_.begin(), group);
}

}  // namespace waybill::server
