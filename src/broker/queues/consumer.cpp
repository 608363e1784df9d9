#include "broker/queues/consumer.h"

namespace waybill::broker {

void Consumers::add(Consumer& consumer, bool preempts) {
  all_.insert(consumer);
  ++size_;
  if (!single_active_) return resume(consumer);
  if (active_ == nullptr) return activate_first();
  if (!preempts || consumer.priority <= active_->priority) return;
  active_->outranked_ = true;
  end_turn(*active_);
  resume(*active_);
}

void Consumers::remove(Consumer& consumer) {
  end_turn(consumer);
  consumer.among_all_.unlink();
  --size_;
  if (!single_active_) return;
  &consumer == active_ ? activate_first() : resume(*active_);
}

Consumer* Consumers::remove_any() {
  Consumer* consumer = all_.empty() ? nullptr : &*all_.begin();
  if (consumer != nullptr) remove(*consumer);
  return consumer;
}

void Consumers::activate_first() {
  active_ = all_.empty() ? nullptr : &*all_.begin();
  if (active_ != nullptr) resume(*active_);
}

void Consumers::resume(Consumer& consumer) {
  if (consumer.in_turn_.is_linked() || !is_active(consumer)) return;
  if (consumer.outranked_ && all_.begin()->priority > consumer.priority) {
    if (consumer.unacked > 0) return;
    consumer.outranked_ = false;
    // It goes behind its equals.
    consumer.among_all_.unlink();
    all_.insert(consumer);
    return activate_first();
  }
  consumer.outranked_ = false;
  const auto place = turns_.insert(consumer);
  // After the last one's turn, the next is that of one who has joined since.
  if (at_ == turns_.end()) at_ = place;
}

void Consumers::end_turn(Consumer& consumer) {
  if (!consumer.in_turn_.is_linked()) return;
  if (at_ == turns_.iterator_to(consumer)) ++at_;
  consumer.in_turn_.unlink();
}

}  // namespace waybill::broker
