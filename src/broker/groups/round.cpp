#include "broker/groups/round.h"

namespace waybill::broker {

void Round::store_block() {
  const store::Copy copy{&blocks_};
  const std::string_view bytes = store::bytes_of(back_);
  bytes.copy(store_.add({&copy, 1}, false, bytes.size(), {}).head, bytes.size());
  back_.clear();
}

Round::Front Round::refill() {
  front_.clear();
  next_ = 0;
  if (blocks_.waiting().count == 0) {
    front_.swap(back_);
    return front_.empty() ? Front::empty : Front::key;
  }
  const Row* block = blocks_.front();
  const auto content = block ? store_.contents().read(*block, IfCold::defer) : store::Content{};
  if (content.state == store::Content::State::deferred) return Front::deferred;
  if (content.state == store::Content::State::damaged) return Front::lost;
  front_.resize(kBlockKeys);
  content.head.copy(store::room_of(front_).data(), store::room_of(front_).size());
  store_.remove(blocks_, *block, store::Standing::waiting);
  return Front::key;
}

void Round::clear() {
  store_.purge(blocks_);
  front_.clear();
  back_.clear();
  next_ = 0;
  popped_ = pushed_;
}

}  // namespace waybill::broker
