#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace waybill::store {

static_assert(std::endian::native == std::endian::little, "stored structs are little-endian");

/// A struct that is stored as its bytes. It has no padding, so no stray memory reaches the disk.
template <typename T>
concept Stored = std::has_unique_object_representations_v<T>;

template <Stored T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <Stored T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string_view view_of(std::span<const char> bytes) {
  return {bytes.data(), bytes.size()};
}

template <Stored T>
std::span<char> room_of(std::vector<T>& values) {
  return {reinterpret_cast<char*>(values.data()), values.size() * sizeof(T)};
}

/// Requires that `bytes` is aligned for `T`.
template <Stored T>
std::span<const T> array_in(std::string_view bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <Stored T>
T load(const char* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

/// Returns the end of what it wrote.
template <Stored T>
[[gnu::always_inline]] inline char* put(char* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

/// CRC32C. Pass an earlier result to continue it.
[[nodiscard]] std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far = 0);

/// The checksum of a struct whose last field is that checksum.
template <Stored T>
[[nodiscard]] std::uint32_t own_checksum(const T& value) {
  return checksum(bytes_of(value).substr(0, sizeof value - sizeof(std::uint32_t)));
}

/// Builds a sequence of structs, texts and arrays, the last two behind their lengths.
class Encoder {
 public:
  template <Stored T>
  void value(const T& item) {
    out_ += bytes_of(item);
  }
  void text(std::string_view item) {
    value<std::uint64_t>(item.size());
    out_ += item;
  }
  template <Stored T>
  void array(const std::vector<T>& items) {
    text(bytes_of(items));
  }
  [[nodiscard]] std::string finish() { return std::move(out_); }

 private:
  std::string out_;
};

/// Reads what an Encoder wrote. Running past the end is reported as damage to `source`.
class Decoder {
 public:
  Decoder(std::string_view bytes, std::string_view source) : rest_(bytes), source_(source) {}

  [[nodiscard]] std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) malformed();
    const auto taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }
  template <Stored T>
  [[nodiscard]] T value() {
    return load<T>(take(sizeof(T)).data());
  }
  [[nodiscard]] std::string_view text() { return take(value<std::uint64_t>()); }
  template <Stored T>
  [[nodiscard]] std::vector<T> array() {
    const auto bytes = text();
    std::vector<T> items(bytes.size() / sizeof(T));
    bytes.copy(room_of(items).data(), room_of(items).size());
    return items;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[noreturn]] void malformed() const;

 private:
  std::string_view rest_;
  std::string_view source_;
};

}  // namespace waybill::store
