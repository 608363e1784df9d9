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
  const auto covers = [segment = segment_of(offset)](const BodyFile* file) {
    return file != nullptr && file->first() <= segment && segment <= file->last();
  };
  if (covers(last_found_)) return last_found_;
  const auto after = files_.upper_bound(offset);
  last_found_ = after != files_.begin() ? std::prev(after)->second.get() : nullptr;
  return covers(last_found_) ? last_found_ : nullptr;
}

std::shared_ptr<const BodyFile> Bodies::share(Offset offset) const {
  const BodyFile* file = find(offset);
  return file == nullptr ? nullptr : files_.at(file->first());
}

const BodyFile& Bodies::file_of(Offset offset) const {
  const BodyFile* file = find(offset);
  if (file == nullptr) report_damage(segment_name(offset), "is missing");
  return *file;
}

void Bodies::add(std::shared_ptr<const BodyFile> file) {
  const Offset first = file->first();
  files_.emplace(first, std::move(file));
  last_found_ = nullptr;
}

std::shared_ptr<const BodyFile> Bodies::remove(Offset first) {
  auto file = std::move(files_.extract(first).mapped());
  last_found_ = nullptr;
  for (Window& window : windows_) {
    if (window.file == file.get()) window.file = nullptr;
  }
  return file;
}

Bodies::Window* Bodies::window_for(const BodyFile& file, std::uint64_t position,
                                   std::uint32_t needed, std::uint64_t bytes_max, IfCold if_cold) {
  Window* passed = nullptr;
  for (Window& window : windows_) {
    if (window.file != &file || position < window.position) continue;
    const auto end = window.position + window.bytes.size();
    if (position + needed <= end) return &window;
    if (position <= end + kGapBytesMax) passed = &window;
  }
  const std::uint64_t wanted = passed ? 4 * passed->bytes.size() : kWindowBytesMin;
  const auto bytes =
      std::max<std::uint64_t>(std::min({wanted, kWindowBytesMax, bytes_max}), needed);
  Window& window = passed ? *passed : *std::ranges::min_element(windows_, {}, &Window::used_at);
  // A huge message must not leave a huge window behind.
  for (Window& other : windows_) {
    if (other.bytes.capacity() > 4 * kWindowBytesMax) other = {};
  }
  meter_.add(cost::kSystemCall + cost::bytes(bytes));
  window.file = &file;
  window.position = position;
  window.bytes.clear();
  window.bytes.commit(
      reader_.read(file.file(), position, {window.bytes.reserve(bytes), bytes}, needed, if_cold));
  return window.bytes.empty() ? nullptr : &window;
}

Bodies::Record Bodies::read(const RecordAddress& address, Offset written, IfCold if_cold) {
  const BodyFile& file = file_of(address.offset);
  const auto position = file.position(address);
  if (!position) {
    if (file.refresh_table()) return read(address, written, if_cold);
    zeros_.resize(address.bytes);
    return {zeros_.data(), true};
  }
  const auto bytes_max = in_scratch(address.offset) ? kWindowBytesMax : written - address.offset;
  Window* window = window_for(file, *position, address.bytes, bytes_max, if_cold);
  if (window == nullptr) return {};
  window->used_at = ++reads_;
  meter_.add(cost::kMessage + cost::bytes(address.bytes));
  const auto record = window->bytes.view().substr(*position - window->position, address.bytes);
  const bool sound = load<MessageHeader>(record.data()).checksum == message_checksum(record) &&
                     address.is_of(record.data());
  if (!sound && file.refresh_table()) return read(address, written, if_cold);
  return {record.data(), !sound};
}

void Bodies::fetch(const RecordAddress& address) {
  const BodyFile& file = file_of(address.offset);
  meter_.add(cost::kLookUp);
  if (const auto position = file.position(address)) {
    reader_.fetch(file.file(), *position, address.bytes);
  }
}

std::string Bodies::describe_bad(Offset offset) const {
  const BodyFile& file = file_of(offset);
  const auto part = file.first_part({offset, 1});
  if (!part) return fmt::format("{} lacks a message", file.name().text());
  return fmt::format("{} has a bad message at byte {}", file.name().text(), part->position);
}

}  // namespace waybill::store
