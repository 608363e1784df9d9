#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "store/types.h"

namespace waybill::store {

/// The newest records of the log or of scratch space, in memory, where they are written once and
/// delivered from. A record lies within one block and never moves.
class Blocks {
 public:
  static constexpr std::size_t kBlockBytes = kScratchSegmentSpan;

  struct Block {
    Offset start{};
    std::size_t used = 0;
    std::size_t capacity = 0;
    std::unique_ptr<char[]> bytes;

    [[nodiscard]] Offset end() const { return start + used; }
    [[nodiscard]] std::span<char> written() const { return {bytes.get(), used}; }
  };

  /// Whether the last block ends at `at` and has room for `bytes` more.
  [[nodiscard]] bool continues(Offset at, std::size_t bytes) const {
    return !blocks_.empty() && blocks_.back().end() == at &&
           blocks_.back().capacity - blocks_.back().used >= bytes;
  }

  /// Adds a block with room for at least `bytes`. Requires that it starts after all others.
  [[gnu::noinline]] void open(Offset start, std::size_t bytes);

  /// The same with the caller's memory, which is `bytes` long.
  void adopt(Offset start, std::unique_ptr<char[]> memory, std::size_t bytes);

  /// Takes `bytes` of the last block.
  [[nodiscard]] char* extend(std::size_t bytes) {
    Block& block = blocks_.back();
    block.used += bytes;
    return block.bytes.get() + block.used - bytes;
  }

  /// After `extend`, readies as many bytes some way ahead for writing.
  void prefetch(std::size_t bytes) const {
    const Block& block = blocks_.back();
    const char* end = block.bytes.get() + std::min(block.used + kPrefetchBytes, block.capacity);
    for (auto back = (std::min(bytes, kPrefetchBytes) / kLineBytes) + 1; back-- > 0;) {
      __builtin_prefetch(end - (back * kLineBytes), 1);
    }
  }

  /// Null if that record is no longer here.
  [[nodiscard]] const char* find(Offset offset) const {
    if (recent_ >= blocks_.size() || !holds(blocks_[recent_], offset)) return search(offset);
    return blocks_[recent_].bytes.get() + (offset - blocks_[recent_].start);
  }

  /// Offers each block, oldest first, and frees those for which `unwanted` is true.
  template <typename Predicate>
  void drop_if(const Predicate& unwanted) {
    for (Block& block : blocks_) {
      if (unwanted(block)) recycle(block);
    }
    std::erase_if(blocks_, [](const Block& block) { return !block.bytes; });
  }

  void drop_spares() { spares_.clear(); }
  /// The memory of dropped blocks that is so large that freeing it would hold up a turn.
  [[nodiscard]] std::vector<std::unique_ptr<char[]>> take_large_garbage() {
    return std::exchange(large_garbage_, {});
  }

  [[nodiscard]] const std::vector<Block>& all() const { return blocks_; }
  [[nodiscard]] std::size_t memory_bytes() const { return memory_bytes_; }

 private:
  static constexpr std::size_t kPrefetchBytes = 1024;
  static constexpr std::size_t kLineBytes = 64;

  static bool holds(const Block& block, Offset offset) { return offset - block.start < block.used; }
  [[nodiscard]] const char* search(Offset offset) const;
  void recycle(Block& block);

  std::vector<Block> blocks_;
  std::vector<std::unique_ptr<char[]>> spares_;
  std::vector<std::unique_ptr<char[]>> large_garbage_;
  std::size_t memory_bytes_ = 0;
  mutable std::size_t recent_ = 0;
};

}  // namespace waybill::store
