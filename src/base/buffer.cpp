#include "base/buffer.h"

#include <algorithm>

namespace waybill {

void Buffer::make_room(std::size_t count) {
  constexpr std::size_t kCapacityMin = 256;
  const std::size_t used = size();
  const auto consumed = static_cast<std::size_t>(front_ - storage_.get());
  // Sliding only when it frees as much as it copies keeps the cost per byte constant.
  if (used + count <= capacity() && consumed >= used) {
    std::memcpy(storage_.get(), front_, used);
    front_ = storage_.get();
    back_ = front_ + used;
  } else {
    reallocate(std::max({used + count, 2 * used, capacity(), kCapacityMin}));
  }
}

void Buffer::shrink_to_fit() {
  if (empty()) {
    *this = Buffer();
  } else if (size() < capacity()) {
    reallocate(size());
  }
}

void Buffer::reallocate(std::size_t new_capacity) {
  auto storage = std::make_unique_for_overwrite<char[]>(new_capacity);
  back_ = std::copy(front_, back_, storage.get());
  front_ = storage.get();
  limit_ = front_ + new_capacity;
  storage_ = std::move(storage);
}

}  // namespace waybill
