#pragma once

#include <cstdint>
#include <vector>

#include "broker/groups/group_rule.h"

namespace waybill::broker {

/// The keys that wait for their turn, first in, first out. The middle of a long round is kept in
/// transient messages, so it pages to disk. It does not outlive a restart.
class Round {
 public:
  enum class Front : std::uint8_t { key, empty, deferred, lost };

  Round(store::Store& store, store::ListId list) : store_(store), blocks_(store.list(list)) {}

  [[nodiscard]] std::uint64_t size() const { return pushed_ - popped_; }

  /// Returns the number of its turn, which is never 0.
  std::uint64_t push(GroupKey key) {
    back_.push_back(key);
    if (back_.size() == kBlockKeys) store_block();
    return ++pushed_;
  }

  /// After `Front::key`, the first is in `upcoming`. After `Front::lost`, it has to be cleared.
  [[nodiscard]] Front load() { return next_ < front_.size() ? Front::key : refill(); }
  /// Those that come next and are in memory.
  [[nodiscard]] std::span<const GroupKey> upcoming() const {
    return std::span(front_).subspan(next_);
  }
  /// Returns the number of the turn that is over.
  std::uint64_t pop() {
    ++next_;
    return ++popped_;
  }

  void clear();
  void close() { store_.close(blocks_); }

 private:
  static constexpr std::size_t kBlockKeys = 256;

  void store_block();
  [[nodiscard]] Front refill();

  store::Store& store_;
  store::List& blocks_;  ///< They come between the two vectors.
  std::vector<GroupKey> front_;
  std::size_t next_ = 0;
  std::vector<GroupKey> back_;
  std::uint64_t pushed_ = 0;
  std::uint64_t popped_ = 0;
};

}  // namespace waybill::broker
