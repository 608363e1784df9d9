#include "broker/queues/consumer.h"

#include <algorithm>

namespace waybill::broker {

void Consumers::add(Consumer& consumer, bool preempts) {
  if (!single_active_ || all_.empty()) {
    all_.push_back(&consumer);
    return resume(consumer);
  }
  all_.insert(place_in_line(consumer), &consumer);
  Consumer& active = *all_.front();
  if (!preempts || consumer.priority <= active.priority) return;
  active.outranked_ = true;
  end_turn(active);
  resume(active);
}

std::vector<Consumer*>::iterator Consumers::place_in_line(const Consumer& consumer) {
  return std::ranges::upper_bound(all_.begin() + 1, all_.end(), consumer.priority, std::greater<>(),
                                  &Consumer::priority);
}

void Consumers::end_turn(Consumer& consumer) {
  if (!consumer.in_turn_) return;
  drop_turn(static_cast<std::size_t>(std::ranges::find(turns_, &consumer) - turns_.begin()));
}

void Consumers::remove(Consumer& consumer) {
  end_turn(consumer);
  std::erase(all_, &consumer);
  if (single_active_ && !all_.empty()) resume(*all_.front());
}

void Consumers::resume(Consumer& consumer) {
  if (consumer.in_turn_ || !is_active(consumer)) return;
  if (consumer.outranked_ && all_.size() > 1 && all_[1]->priority > consumer.priority) {
    if (consumer.unacked > 0) return;
    consumer.outranked_ = false;
    std::rotate(all_.begin(), all_.begin() + 1, place_in_line(consumer));
    return resume(*all_.front());
  }
  consumer.outranked_ = false;
  consumer.in_turn_ = true;
  const auto place =
      std::ranges::upper_bound(turns_, consumer.priority, std::greater<>(), &Consumer::priority);
  turns_.insert(place, &consumer);
}

void Consumers::drop_turn(std::size_t index) {
  turns_[index]->in_turn_ = false;
  turns_.erase(turns_.begin() + static_cast<std::ptrdiff_t>(index));
  if (index < at_) --at_;
}

}  // namespace waybill::broker
