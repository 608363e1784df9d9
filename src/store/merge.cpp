#include "store/merge.h"

#include <algorithm>

namespace waybill::store {

void Merge::add(const Run& run) {
  sources_.push_back({&run, run.page_after(after_)});
  offer(sources_.size() - 1);
}

void Merge::add(std::vector<Row> rows) {
  sources_.push_back({nullptr, 0, std::move(rows)});
  offer(sources_.size() - 1);
}

void Merge::offer(std::size_t source) {
  const Source& from = sources_[source];
  RowKey bound;
  if (from.at < from.rows.size()) {
    bound = key_of(from.rows[from.at]);
  } else if (from.run != nullptr && from.page < from.run->pages().size()) {
    bound = from.run->pages()[from.page].first;
  } else {
    return;
  }
  if (last_ < bound) return;
  heap_.push_back({bound, source});
  std::push_heap(heap_.begin(), heap_.end());
}

[[gnu::noinline]] bool Merge::load(Source& source) {
  source.at = 0;
  ++reads_;
  if (!source.run->read(source.page, pages_per_read_, source.rows, reader_, if_cold_)) return false;
  source.page += pages_per_read_;
  const auto first = std::ranges::upper_bound(source.rows, after_, {}, key_of);
  source.at = static_cast<std::size_t>(first - source.rows.begin());
  return true;
}

[[gnu::flatten]] const Row* Merge::next() {
  if (current_ != nullptr) {
    // Rows often come in long stretches from one source, which need no work on the heap.
    if (current_->at < current_->rows.size()) {
      const RowKey key = key_of(current_->rows[current_->at]);
      if (key <= last_ && (heap_.empty() || key < heap_.front().bound)) {
        return &current_->rows[current_->at++];
      }
    }
    offer(static_cast<std::size_t>(current_ - sources_.data()));
    current_ = nullptr;
  }
  while (!heap_.empty() && !deferred_) {
    std::pop_heap(heap_.begin(), heap_.end());
    const std::size_t index = heap_.back().source;
    heap_.pop_back();
    Source& source = sources_[index];
    if (source.at < source.rows.size()) {
      current_ = &source;
      return &source.rows[source.at++];
    }
    deferred_ = !load(source);
    offer(index);
  }
  return nullptr;
}

}  // namespace waybill::store
