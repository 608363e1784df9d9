#include "library/outbox/window.h"

#include <utility>

#include "base/check.h"

namespace waybill::outbox {

void Window::admit(PendingRow row) {
  const std::int64_t id = row.name.id;
  if (rows_.contains(id)) {  // Its `deliver_at` was edited between two reads.
    return;
  }
  if (row.key.empty() || behind_.try_emplace(row.key).second) {
    ready_.push_back(id);
  } else {
    behind_[row.key].insert(id);
  }
  if (!row.key.empty()) {
    Line& line = lines_[row.key];
    ++line.rows;
    line.bytes += row.bytes;
  }
  bytes_ += row.bytes;
  rows_.emplace_hint(rows_.end(), id, std::move(row));
}

void Window::launch(const std::function<void(PendingRow&)>& publish) {
  for (const std::int64_t id : std::exchange(ready_, {})) {
    publish(rows_.at(id));
  }
}

void Window::finish(std::int64_t id) {
  const PendingRow row = remove(id);
  if (const auto line = behind_.find(row.key); line != behind_.end()) {
    if (line->second.empty()) {
      behind_.erase(line);
    } else {
      ready_.push_back(line->second.extract(line->second.begin()).value());
    }
  }
}

void Window::withdraw(std::int64_t id) {
  const PendingRow row = remove(id);
  if (const auto line = behind_.extract(row.key)) {
    for (const std::int64_t follower : line.mapped()) {
      remove(follower);
    }
  }
}

void Window::drop_waiting() {
  for (const std::int64_t id : std::exchange(ready_, {})) {
    withdraw(id);
  }
  for (auto& [key, followers] : behind_) {
    for (const std::int64_t follower : std::exchange(followers, {})) {
      remove(follower);
    }
  }
}

std::vector<std::int64_t> Window::ids() const {
  std::vector<std::int64_t> ids;
  ids.reserve(rows_.size());
  for (const auto& [id, row] : rows_) {
    ids.push_back(id);
  }
  return ids;
}

Line Window::line(const std::string& key) const {
  const auto found = lines_.find(key);
  return found == lines_.end() ? Line{} : found->second;
}

PendingRow Window::remove(std::int64_t id) {
  auto node = rows_.extract(id);
  check(!node.empty(), "a row is settled once");
  bytes_ -= node.mapped().bytes;
  if (const auto line = lines_.find(node.mapped().key); line != lines_.end()) {
    line->second.bytes -= node.mapped().bytes;
    if (--line->second.rows == 0) {
      lines_.erase(line);
    }
  }
  return std::move(node.mapped());
}

}  // namespace waybill::outbox
