#include "server/confirms.h"

#include <utility>

#include "wire/amqp091/methods.h"

namespace waybill::server {

void Confirms::add_group(store::Store& store, bool ack) {
  const store::Offset commit_offset =
      std::exchange(durable_, false) ? store.request_sync() : store::Offset{};
  if (!groups_.empty() && groups_.back().ack == ack &&
      commit_offset <= groups_.back().commit_offset) {
    groups_.back().through = published_;
  } else {
    groups_.push_back({commit_offset, published_, ack});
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
  for (; group != groups_.end() && group->commit_offset <= safe; ++group) {
    const auto next = group + 1;
    if (next != groups_.end() && next->commit_offset <= safe && next->ack == group->ack) continue;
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
