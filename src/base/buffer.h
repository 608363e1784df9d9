#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace waybill {

/// A queue of bytes: written at the back, consumed from the front, never zeroed.
///
/// Anything that adds bytes may move the contents, so it invalidates views and must not be given a
/// view of this same buffer. `consume` leaves the bytes in place until then.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() = default;

  [[nodiscard]] char* data() { return front_; }
  [[nodiscard]] const char* data() const { return front_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(back_ - front_); }
  [[nodiscard]] bool empty() const { return front_ == back_; }
  [[nodiscard]] std::string_view view() const { return {front_, size()}; }
  [[nodiscard]] std::size_t capacity() const {
    return static_cast<std::size_t>(limit_ - storage_.get());
  }
  /// How many bytes fit at the back without growing.
  [[nodiscard]] std::size_t spare() const { return static_cast<std::size_t>(limit_ - back_); }

  /// Returns room for at least `count` bytes at the back; `commit` says how many were written.
  char* reserve(std::size_t count) {
    if (spare() < count) [[unlikely]] {
      make_room(count);
    }
    return back_;
  }
  void commit(std::size_t count) { back_ += count; }

  /// Adds `count` bytes for the caller to fill.
  [[nodiscard]] char* extend(std::size_t count) {
    char* room = reserve(count);
    commit(count);
    return room;
  }

  void append(std::string_view bytes) {
    if (!bytes.empty()) {
      std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
    }
  }

  /// Drops the first `count` bytes. Requires `count <= size()`.
  void consume(std::size_t count) {
    front_ += count;
    if (empty()) {
      clear();
    }
  }

  /// Keeps only the first `count` bytes. Requires `count <= size()`.
  void truncate(std::size_t count) { back_ = front_ + count; }

  void clear() { front_ = back_ = storage_.get(); }

  /// Gives back all memory that the contents do not need.
  void shrink_to_fit();

  void swap(Buffer& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(front_, other.front_);
    std::swap(back_, other.back_);
    std::swap(limit_, other.limit_);
  }

 private:
  void make_room(std::size_t count);
  void reallocate(std::size_t new_capacity);

  std::unique_ptr<char[]> storage_;
  char* front_ = nullptr;
  char* back_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace waybill
