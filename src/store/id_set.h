#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "store/bytes.h"
#include "store/types.h"

namespace waybill::store {

/// The ids of the messages that exist. An index row or a body whose id is absent is garbage, so
/// an ack, a cancel or an expiry never has to find and change what is on disk.
///
/// A solid stretch of ids takes almost no memory, and a scattered one at most two bytes an id
/// after `shrink`. A copy shares memory with its original and may be read on another thread.
class IdSet {
 public:
  /// Requires that `id` is above every id added before.
  void add(MessageId added) {
    const std::uint64_t id = raw(added);
    if (chunks_.empty() || chunks_.back().number != id / kChunkIds) start_chunk(id / kChunkIds);
    Chunk& chunk = chunks_.back();
    writable(chunk)[id % kChunkIds / 64] |= bit(id);
    ++chunk.count;
  }

  /// Returns false if `id` was absent.
  bool remove(MessageId removed) {
    const std::uint64_t id = raw(removed);
    const std::size_t at = find(id / kChunkIds);
    if (at == chunks_.size() || !chunks_[at].contains(id)) return false;
    Chunk& chunk = chunks_[at];
    writable(chunk)[id % kChunkIds / 64] &= ~bit(id);
    if (--chunk.count == 0 && at + 1 != chunks_.size()) drop_chunk(at);
    return true;
  }

  [[nodiscard]] bool contains(MessageId id) const {
    const std::size_t at = find(raw(id) / kChunkIds);
    return at != chunks_.size() && chunks_[at].contains(raw(id));
  }

  /// How many ids lie from `first` to `last`, both included.
  [[nodiscard]] std::uint64_t count(MessageId first, MessageId last) const;

  /// Moves every chunk that is no longer being filled into its smallest form.
  void shrink();

  /// A copy that later changes to this set do not reach.
  [[nodiscard]] IdSet share();

  void encode(Encoder& out) const;
  [[nodiscard]] static IdSet decode(Decoder& in);

 private:
  static constexpr std::uint32_t kChunkIds = 16384;
  static constexpr std::uint32_t kChunkWords = kChunkIds / 64;
  static constexpr std::uint32_t kSparseMax = kChunkIds / 16;

  /// Holds a bitmap, or a sorted array of members, or neither if all are members.
  struct Chunk {
    std::uint64_t number = 0;
    std::uint32_t count = 0;
    bool owned = false;  ///< `bits` is there and no copy shares it.
    std::shared_ptr<std::uint64_t[]> bits;
    std::shared_ptr<const std::vector<std::uint16_t>> members;

    [[nodiscard]] bool contains(std::uint64_t id) const {
      if (bits) return (bits.get()[id % kChunkIds / 64] & bit(id)) != 0;
      return !members || has_member(id);
    }
    [[nodiscard]] bool has_member(std::uint64_t id) const;
    [[nodiscard]] std::uint64_t count_below(std::uint64_t bound) const;
  };

  static constexpr std::uint64_t bit(std::uint64_t id) { return 1ULL << (id % 64); }

  /// The chunk's index, or the number of chunks.
  [[nodiscard]] std::size_t find(std::uint64_t number) const {
    if (chunks_.empty()) return 0;
    // Right at once when no chunk from that one on is missing, which is the usual case.
    const std::uint64_t guess = chunks_.size() - 1 - (chunks_.back().number - number);
    if (guess < chunks_.size() && chunks_[guess].number == number) return guess;
    return search(number);
  }

  static std::uint64_t* writable(Chunk& chunk) {
    if (!chunk.owned) take_ownership(chunk);
    return chunk.bits.get();
  }

  [[nodiscard]] std::size_t search(std::uint64_t number) const;
  [[gnu::noinline]] void start_chunk(std::uint64_t number);
  void drop_chunk(std::size_t at);
  [[gnu::noinline]] static void take_ownership(Chunk& chunk);
  static void shrink(Chunk& chunk);

  std::vector<Chunk> chunks_;
};

/// Which messages exist. The two kinds are kept apart because only one is checkpointed.
struct Liveness {
  IdSet durable;
  IdSet transient;

  [[nodiscard]] IdSet& of(Offset offset) { return in_scratch(offset) ? transient : durable; }
  [[nodiscard]] const IdSet& of(Offset offset) const {
    return in_scratch(offset) ? transient : durable;
  }
  [[nodiscard]] bool contains(const Row& row) const { return of(row.offset).contains(row.id); }
  [[nodiscard]] std::uint64_t count(MessageId first, MessageId last) const {
    return durable.count(first, last) + transient.count(first, last);
  }
  [[nodiscard]] std::shared_ptr<const Liveness> share() {
    return std::make_shared<const Liveness>(Liveness{durable.share(), transient.share()});
  }
};

}  // namespace waybill::store
