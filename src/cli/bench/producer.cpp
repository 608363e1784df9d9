#include "cli/bench/producer.h"

#include <algorithm>
#include <span>

namespace waybill::bench {

using std::chrono::milliseconds;
using Seconds = std::chrono::duration<double>;

Publisher::Publisher(const Options& options, const std::vector<Destination>& destinations,
                     Ledger& ledger, std::uint32_t index)
    : options_(options), ledger_(ledger), index_(index) {
  for (const Destination& destination : destinations) {
    ledger.streams[destination.stream].producer = index;
  }
}

void Publisher::follow(const Plan& plan) {
  plan_ = plan;
  published_before_plan_ = published_;
  exhausted_ = false;
}

std::uint64_t Publisher::credit() const {
  std::uint64_t credit = std::min(allowance(), plan_.count - (published_ - published_before_plan_));
  if (options_.window != 0) {
    credit = std::min(credit, options_.window - unconfirmed());
  }
  if (plan_.ahead_bytes != 0) {
    const std::uint64_t limit = plan_.ahead_bytes / ring_.bytes_per_slot() / ledger_.copies() + 1;
    const std::uint64_t ahead =
        published_ - confirms_.nacked - ledger_.received_by_producer[index_] / ledger_.copies();
    credit = std::min(credit, limit - std::min(ahead, limit));
  }
  return credit;
}

Time Publisher::planned_time(std::uint64_t number) const {
  const Seconds offset(static_cast<double>(number - published_before_plan_) / plan_.rate);
  return plan_.start + std::chrono::duration_cast<Clock::duration>(offset);
}

Peer::Wish Publisher::write() {
  if (unsent_.empty()) {
    exhausted_ = exhausted_ || published_ - published_before_plan_ == plan_.count;
    if (exhausted_ || credit() == 0) {
      return {};
    }
    const Time now = Clock::now();
    exhausted_ = now >= plan_.until;
    if (exhausted_) {
      return {};
    }
    std::uint64_t count = std::min<std::uint64_t>(credit(), ring_.slots().size() - next_slot_);
    if (plan_.rate != 0) {
      const Time next = planned_time(published_);
      if (now < next) {
        return {.wake_at = next};
      }
      const double overdue = Seconds(now - next).count() * plan_.rate;
      count = std::min(count, 1 + static_cast<std::uint64_t>(overdue));
    }
    stage(count, now);
  }
  unsent_.remove_prefix(socket().send(unsent_));
  if (!unsent_.empty()) {
    return {.to_write = true};
  }
  return {.wake_at = credit() == 0 && options_.window != 0 ? Time::max() : Time::min()};
}

void Publisher::stage(std::uint64_t count, Time now) {
  const auto delays = static_cast<std::uint64_t>((options_.delay_max - options_.delay_min).count());
  const auto slots = std::span(ring_.slots()).subspan(next_slot_, count);
  for (const Ring::Slot& slot : slots) {
    Time due = plan_.rate != 0 ? planned_time(published_) : now;
    if (plan_.due_at) {
      due = *plan_.due_at;
      slot.set_milliseconds(due.time_since_epoch() / milliseconds(1));
    } else if (slot.time != nullptr || slot.expiration != nullptr) {
      const milliseconds delay =
          options_.delay_min + milliseconds(scatter(published_) % (delays + 1));
      slot.set_milliseconds(delay.count());
      due = now + delay;
    }
    if (slot.key != nullptr) {
      const auto key = plan_.first_key + ((published_ - published_before_plan_) * plan_.key_stride);
      slot.set_key(options_.keys == 0 ? key : key % options_.keys);
    }
    if (slot.delivery_id != nullptr) slot.set_delivery_id(static_cast<std::uint32_t>(published_));
    Stamp{slot.stream, ledger_.streams[slot.stream].published++, due}.write(slot.stamp);
    ++published_;
  }
  ledger_.published += count;
  next_slot_ = (next_slot_ + count) % ring_.slots().size();
  unsent_ = {slots.front().begin, slots.back().end};
}

void Publisher::read() {
  confirms_.last = Clock::now();
  receive();
}

void Publisher::settle(std::uint64_t tag, bool multiple) {
  if (tag > published_ ||
      (!multiple && (tag <= settled_through_ || settled_ahead_.contains(tag)))) {
    throw std::runtime_error("the broker confirmed a message twice, or one that was never sent");
  }
  if (!multiple && tag != settled_through_ + 1) {
    settled_ahead_.insert(tag);
    count_settled(tag);
    return;
  }
  while (settled_through_ < tag) {
    ++settled_through_;
    if (settled_ahead_.empty() || settled_ahead_.erase(settled_through_) == 0) {
      count_settled(settled_through_);
    }
  }
  while (settled_ahead_.erase(settled_through_ + 1) != 0) {
    ++settled_through_;
  }
}

void Publisher::settle_range(std::uint64_t first, std::uint64_t last) {
  if (first == settled_through_ + 1 && first <= last && settled_ahead_.empty())
    return settle(last, true);
  for (std::uint64_t tag = first; tag <= last; ++tag) settle(tag, false);
}

void Publisher::count_settled(std::uint64_t tag) {
  ++confirms_.settled;
  if (plan_.rate != 0) {
    confirms_.latency.push_back(confirms_.last - planned_time(tag - 1));
  }
}

Producer::Producer(const Options& options, const Shape& shape,
                   const std::vector<Destination>& destinations, Ledger& ledger,
                   std::uint32_t index)
    : Publisher(options, destinations, ledger, index), connection_(options.target) {
  use(Ring(options, shape, destinations, connection_.frame_max()));
  if (options.window != 0) {
    connection_.call<amqp::ConfirmSelectOk>(amqp::ConfirmSelect{});
  }
}

void Producer::receive() {
  connection_.receive([this](const amqp::Frame& frame) {
    if (frame.type == amqp::FrameType::method) {
      on_method(frame.payload);
    }
  });
}

void Producer::on_method(std::string_view payload) {
  switch (amqp::peek_method_id(payload)) {
    case amqp::BasicAck::kId: {
      const auto ack = or_throw(amqp::decode<amqp::BasicAck>(payload));
      settle(ack.delivery_tag, ack.multiple);
      break;
    }
    case amqp::BasicNack::kId: {
      const auto nack = or_throw(amqp::decode<amqp::BasicNack>(payload));
      const std::uint64_t before = confirms_.settled;
      settle(nack.delivery_tag, nack.multiple);
      confirms_.nacked += confirms_.settled - before;
      break;
    }
    case amqp::BasicReturn::kId:
      ++confirms_.returned;
      break;
    default:
      Connection::reject_close(payload);
  }
}

}  // namespace waybill::bench
