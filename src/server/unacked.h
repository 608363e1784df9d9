#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "broker/queues/consumer.h"
#include "server/limits.h"

namespace waybill::server {

class Subscription;

/// The deliveries of one channel that await an answer, by tag.
class Unacked {
 public:
  struct Entry {
    std::uint64_t tag = 0;
    broker::Delivery delivery;         ///< Without a queue once it is settled.
    Subscription* consumer = nullptr;  ///< Null for basic.get, and after a cancel.
    SteadyTime since;
    bool prefetched = false;      ///< It counts towards the channel's prefetch.
    bool in_transaction = false;  ///< Its answer waits for tx.commit.

    [[nodiscard]] bool open() const { return delivery.queue != nullptr; }
  };

  [[nodiscard]] std::size_t size() const { return open_; }

  /// In the order of their tags, with some that are settled.
  [[nodiscard]] std::span<Entry> entries() { return std::span(entries_).subspan(head_); }

  void add(const Entry& entry) {
    // Settled entries go in bulk, which keeps the cost of an ack constant in any order.
    if (entries_.size() == entries_.capacity() && open_ * 2 <= entries_.size()) {
      std::erase_if(entries_, [](const Entry& other) { return !other.open(); });
      head_ = 0;
    }
    entries_.push_back(entry);
    ++open_;
  }

  /// Null if that tag is not open.
  [[nodiscard]] Entry* find(std::uint64_t tag) {
    const auto all = entries();
    if (all.empty()) return nullptr;
    const std::uint64_t guess = tag - all.front().tag;
    const auto found = guess < all.size() && all[guess].tag == tag
                           ? all.begin() + static_cast<std::ptrdiff_t>(guess)
                           : std::ranges::lower_bound(all, tag, {}, &Entry::tag);
    return found != all.end() && found->tag == tag && found->open() ? &*found : nullptr;
  }

  /// Leaves every entry where it is.
  void settle(Entry& entry) {
    entry.delivery.queue = nullptr;
    --open_;
    while (head_ < entries_.size() && !entries_[head_].open()) ++head_;
  }

  void release_memory() {
    if (open_ == 0) *this = {};
  }

 private:
  std::vector<Entry> entries_;
  std::size_t head_ = 0;
  std::size_t open_ = 0;
};

}  // namespace waybill::server
