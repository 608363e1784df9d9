#include "session/unacked.h"

#include <algorithm>

namespace waybill::session {
namespace {

constexpr std::size_t kSparePagesMax = 512;

}  // namespace

void Unacked::make_room(std::uint64_t tag) {
  // Otherwise a client could keep a whole page for each delivery.
  if (last_ != nullptr && last_->open * 2 <= last_->used) {
    std::ranges::remove_if(last_->entries, [](const Entry& entry) { return !entry.is_open(); });
    last_->first = 0;
    last_->used = last_->open;
    return;
  }
  charge_.resize((pages_.size() + 1) * sizeof(Page));
  if (spares_.empty()) {
    last_ = &pages_.try_emplace(pages_.end(), tag)->second;
    return;
  }
  spares_.back().key() = tag;
  last_ = &pages_.insert(pages_.end(), std::move(spares_.back()))->second;
  spares_.pop_back();
  last_->first = last_->used = 0;
}

Unacked::Found Unacked::search(std::uint64_t tag) {
  for (auto page = std::prev(pages_.upper_bound(tag)); page != pages_.end(); ++page) {
    for (Entry& entry : std::span(page->second.entries).first(page->second.used)) {
      if (entry.tag >= tag && entry.is_open()) return {&entry, page};
    }
  }
  return {};
}

void Unacked::drop(Pages::iterator page) {
  if (&page->second == last_) last_ = nullptr;
  auto node = pages_.extract(page);
  if (spares_.size() < kSparePagesMax) spares_.push_back(std::move(node));
  charge_.resize(pages_.size() * sizeof(Page));
}

}  // namespace waybill::session
