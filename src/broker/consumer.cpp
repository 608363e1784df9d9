#include "broker/consumer.h"

#include <algorithm>

namespace waybill::broker {

void Consumers::add(Consumer& consumer) {
  all_.push_back(&consumer);
  resume(consumer);
}

void Consumers::remove(Consumer& consumer) {
  if (consumer.in_turn_) {
    drop_turn(static_cast<std::size_t>(std::ranges::find(turns_, &consumer) - turns_.begin()));
  }
  std::erase(all_, &consumer);
  if (single_active_ && !all_.empty()) resume(*all_.front());
}

void Consumers::resume(Consumer& consumer) {
  if (consumer.in_turn_ || !is_active(consumer)) return;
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
