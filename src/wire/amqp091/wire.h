#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

/// AMQP's integers and strings.
namespace waybill::amqp {

inline constexpr std::size_t kShortStringMax = 255;

/// Converts between the machine's byte order and the wire's, in either direction.
template <std::unsigned_integral T>
[[nodiscard]] constexpr T big_endian(T value) {
  if constexpr (std::endian::native == std::endian::big || sizeof(T) == 1) {
    return value;
  } else if constexpr (sizeof(T) == 2) {
    return __builtin_bswap16(value);
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_bswap32(value);
  } else {
    return __builtin_bswap64(value);
  }
}

template <std::unsigned_integral T>
[[nodiscard]] inline T load(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return big_endian(value);
}

template <std::unsigned_integral T>
inline void store(char* to, T value) {
  value = big_endian(value);
  std::memcpy(to, &value, sizeof value);
}

/// Reads from untrusted bytes. Reading past the end fails for good and yields zeros and empty
/// strings, so one look at `ok` after the last read is enough.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  void fail() {
    ok_ = false;
    rest_.remove_prefix(rest_.size());
  }

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      fail();
      return {};
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::unsigned_integral T>
  T integer() {
    const std::string_view taken = bytes(sizeof(T));
    return taken.empty() ? T{0} : load<T>(taken.data());
  }

  std::uint8_t u8() { return integer<std::uint8_t>(); }
  std::uint16_t u16() { return integer<std::uint16_t>(); }
  std::uint32_t u32() { return integer<std::uint32_t>(); }
  std::uint64_t u64() { return integer<std::uint64_t>(); }
  std::string_view short_string() { return bytes(u8()); }
  std::string_view long_string() { return bytes(u32()); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

/// The longest start of `text` that fits a short string and splits no UTF-8 character.
[[nodiscard]] inline std::string_view clip_to_short_string(std::string_view text) {
  if (text.size() <= kShortStringMax) [[likely]] {
    return text;
  }
  std::size_t size = kShortStringMax;
  while (size > kShortStringMax - 3 && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80) {
    --size;
  }
  return text.substr(0, size);
}

/// Writes to anything with `append(std::string_view)`: a `Buffer`, a string, or a sink below.
template <typename Sink>
class Writer {
 public:
  explicit Writer(Sink& sink) : sink_(&sink) {}

  void bytes(std::string_view bytes) { sink_->append(bytes); }

  template <std::unsigned_integral T>
  void integer(T value) {
    value = big_endian(value);
    bytes({reinterpret_cast<const char*>(&value), sizeof value});
  }

  void u8(std::uint8_t value) { integer(value); }
  void u16(std::uint16_t value) { integer(value); }
  void u32(std::uint32_t value) { integer(value); }
  void u64(std::uint64_t value) { integer(value); }

  /// Clips longer text, which suits reply texts. Check a user's names against `kShortStringMax`.
  void short_string(std::string_view text) {
    text = clip_to_short_string(text);
    u8(static_cast<std::uint8_t>(text.size()));
    bytes(text);
  }

  void long_string(std::string_view text) {
    u32(static_cast<std::uint32_t>(text.size()));
    bytes(text);
  }

 private:
  Sink* sink_;
};

/// A sink that only measures.
struct ByteCounter {
  void append(std::string_view bytes) { size += bytes.size(); }

  std::size_t size = 0;
};

/// A sink over room that was already measured and reserved.
struct Cursor {
  void append(std::string_view bytes) {
    if (!bytes.empty()) {
      std::memcpy(next, bytes.data(), bytes.size());
      next += bytes.size();
    }
  }

  char* next;
};

}  // namespace waybill::amqp
