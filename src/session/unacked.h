#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/ledger.h"
#include "broker/queues/consumer.h"
#include "session/limits.h"
#include "session/types.h"

namespace waybill::session {

/// Deliveries that await an answer, by tag. They lie in small pages, so that no step costs in
/// proportion to how many there are.
class Unacked {
 public:
  struct Entry {
    std::uint64_t tag = 0;
    broker::Delivery delivery;     ///< Without a queue once it is removed.
    ConsumerLink* link = nullptr;  ///< Null for a get.
    SteadyTime since;
    std::uint64_t answered_in = 0;  ///< The number of the transaction that has its answer.

    [[nodiscard]] bool is_open() const { return delivery.queue != nullptr; }
  };

 private:
  struct Page {
    std::array<Entry, 16> entries;
    std::uint32_t first = 0;  ///< The first that is open.
    std::uint32_t used = 0;
    std::uint32_t open = 0;
  };
  /// Each page's key is above all the tags of those before it.
  using Pages = std::map<std::uint64_t, Page>;

 public:
  /// Empty pages, which pass from one owner to the next so that none has to allocate.
  using Spares = std::vector<Pages::node_type>;

  /// Valid until the next change.
  struct Found {
    Entry* entry = nullptr;
    Pages::iterator page;
  };

  Unacked(Ledger& ledger, Spares& spares)
      : spares_(spares), charge_(ledger.charge(Account::unacked, 0)) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Requires a tag above all earlier ones.
  void add(std::uint64_t tag, const broker::Delivery& delivery, ConsumerLink* link,
           SteadyTime since) {
    if (last_ == nullptr || last_->used == last_->entries.size()) make_room(tag);
    // In its place, since a copy of an entry that has just been built stalls.
    Entry& entry = last_->entries[last_->used++];
    entry.tag = tag;
    entry.delivery = delivery;
    entry.link = link;
    entry.since = since;
    entry.answered_in = 0;
    ++last_->open;
    ++size_;
  }

  /// The first with that tag or a higher one. Without an entry if there is none.
  [[nodiscard]] Found first_from(std::uint64_t tag) {
    if (size_ == 0) return {};
    const auto page = pages_.begin();
    Entry& oldest = page->second.entries[page->second.first];
    return oldest.tag >= tag ? Found{&oldest, page} : search(tag);
  }

  /// Visits a few, from that tag on. Returns the tag to go on from, or nothing at the end.
  [[nodiscard]] std::optional<std::uint64_t> visit_some(std::uint64_t tag,
                                                        const auto& visit) const {
    auto page = pages_.upper_bound(tag);
    if (page != pages_.begin()) --page;
    if (page == pages_.end()) return std::nullopt;
    for (const Entry& entry : std::span(page->second.entries).first(page->second.used)) {
      if (entry.tag >= tag && entry.is_open()) visit(entry);
    }
    return ++page != pages_.end() ? std::optional(page->first) : std::nullopt;
  }

  void remove(Found found) {
    Page& page = found.page->second;
    found.entry->delivery.queue = nullptr;
    --size_;
    if (--page.open == 0) return drop(found.page);
    while (!page.entries[page.first].is_open()) ++page.first;
  }

 private:
  [[gnu::noinline]] void make_room(std::uint64_t tag);
  [[nodiscard, gnu::noinline]] Found search(std::uint64_t tag);
  [[gnu::noinline]] void drop(Pages::iterator page);

  Spares& spares_;
  Pages pages_;
  Page* last_ = nullptr;  ///< The one that is being filled.
  std::size_t size_ = 0;
  Ledger::Charge charge_;
};

}  // namespace waybill::session
