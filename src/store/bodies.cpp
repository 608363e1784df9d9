#include "store/bodies.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "store/records.h"

namespace waybill::store {
namespace {

constexpr std::uint64_t kWindowBytesMin = 512;
constexpr std::uint64_t kWindowBytesMax = 128UL * 1024;

/// Copying this much costs about as much as one more system call.
constexpr std::uint64_t kGapBytesMax = 8UL * 1024;

}  // namespace

const BodyFile* Bodies::find(Offset offset) const {
  const auto after = files_.upper_bound(offset);
  if (after == files_.begin()) return nullptr;
  const BodyFile& file = *std::prev(after)->second;
  return segment_of(offset) <= file.last() ? &file : nullptr;
}

const BodyFile& Bodies::file_of(const Row& row) const {
  const BodyFile* file = find(row.offset);
  if (file == nullptr) report_damage(segment_name(row.offset), "is missing");
  return *file;
}

void Bodies::add(std::shared_ptr<const BodyFile> file) {
  const Offset first = file->first();
  files_.emplace(first, std::move(file));
}

std::shared_ptr<const BodyFile> Bodies::remove(Offset first) {
  auto file = std::move(files_.extract(first).mapped());
  for (Window& window : windows_) {
    if (window.file == file.get()) window.file = nullptr;
  }
  return file;
}

Bodies::Window* Bodies::window_for(const BodyFile& file, std::uint64_t position, const Row& row,
                                   std::uint64_t bytes_max, IfCold if_cold) {
  Window* passed = nullptr;
  for (Window& window : windows_) {
    if (window.file != &file || position < window.position) continue;
    const auto end = window.position + window.bytes.size();
    if (position + row.record_bytes <= end) return &window;
    if (position <= end + kGapBytesMax) passed = &window;
  }
  const std::uint64_t wanted = passed ? 4 * passed->bytes.size() : kWindowBytesMin;
  const auto bytes =
      std::max<std::uint64_t>(std::min({wanted, kWindowBytesMax, bytes_max}), row.record_bytes);
  Window& window = passed ? *passed : *std::ranges::min_element(windows_, {}, &Window::used_at);
  // A huge message must not leave a huge window behind.
  for (Window& other : windows_) {
    if (other.bytes.capacity() > 4 * kWindowBytesMax) other = {};
  }
  window.file = &file;
  window.position = position;
  window.bytes.clear();
  window.bytes.commit(reader_.read(file.file(), position, {window.bytes.reserve(bytes), bytes},
                                   row.record_bytes, if_cold));
  return window.bytes.empty() ? nullptr : &window;
}

const char* Bodies::read(const Row& row, Offset written, IfCold if_cold) {
  const BodyFile& file = file_of(row);
  const auto position = file.position(row.offset);
  const auto bytes_max = row.durable() ? written - row.offset : kWindowBytesMax;
  Window* window = window_for(file, position, row, bytes_max, if_cold);
  if (window == nullptr) return nullptr;
  window->used_at = ++reads_;

  const auto record = window->bytes.view().substr(position - window->position, row.record_bytes);
  const auto header = load<MessageHeader>(record.data());
  if (header.checksum != message_checksum(record) || row.id - header.first_id >= header.copies) {
    report_damage(file.name().text(), fmt::format("has a bad message at byte {}", position));
  }
  return record.data();
}

void Bodies::fetch(const Row& row) {
  const BodyFile& file = file_of(row);
  reader_.fetch(file.file(), file.position(row.offset), row.record_bytes);
}

}  // namespace waybill::store
