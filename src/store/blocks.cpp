#include "store/blocks.h"

#include <algorithm>

namespace waybill::store {

void Blocks::open(Offset start, std::size_t bytes) {
  Block block{start, 0, std::max(bytes, kBlockBytes), nullptr};
  if (block.capacity == kBlockBytes && !spares_.empty()) {
    block.bytes = std::move(spares_.back());
    spares_.pop_back();
  } else {
    block.bytes = std::make_unique_for_overwrite<char[]>(block.capacity);
  }
  memory_bytes_ += block.capacity;
  blocks_.push_back(std::move(block));
}

void Blocks::adopt(Offset start, std::unique_ptr<char[]> memory, std::size_t bytes) {
  memory_bytes_ += bytes;
  blocks_.push_back({start, 0, bytes, std::move(memory)});
}

const char* Blocks::search(Offset offset) const {
  const auto after = std::ranges::upper_bound(blocks_, offset, {}, &Block::start);
  if (after == blocks_.begin() || !holds(after[-1], offset)) return nullptr;
  recent_ = static_cast<std::size_t>(after - blocks_.begin()) - 1;
  return after[-1].bytes.get() + (offset - after[-1].start);
}

void Blocks::recycle(Block& block) {
  constexpr std::size_t kSparesMax = 16;
  constexpr std::size_t kLargeBytes = 8U << 20U;
  memory_bytes_ -= block.capacity;
  if (block.capacity == kBlockBytes && spares_.size() < kSparesMax) {
    spares_.push_back(std::move(block.bytes));
  } else if (block.capacity >= kLargeBytes) {
    large_garbage_.push_back(std::move(block.bytes));
  }
  block.bytes.reset();
}

}  // namespace waybill::store
