#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "base/buffer.h"
#include "wire/amqp10/value.h"

namespace waybill::amqp10 {

/// Appends values to a buffer, each in its shortest encoding. Nothing given to it may be a view of
/// that buffer. Lists and maps count their own items:
///
///     writer.fields(0x16, [&] { writer.uint(handle).boolean(closed).null(); });
class Writer {
 public:
  explicit Writer(Buffer& out) : out_(out) {}

  /// How many values it has written, outside any list or map.
  [[nodiscard]] std::uint32_t count() const { return level_.count; }

  Writer& null() {
    *out_.extend(1) = static_cast<char>(Code::null);
    ++level_.count;
    ++level_.last_nulls;
    return *this;
  }
  Writer& boolean(bool value) { return bare(value ? Code::true0 : Code::false0); }
  Writer& ubyte(std::uint8_t value) { return fixed(Code::ubyte, value); }
  Writer& ushort(std::uint16_t value) { return fixed(Code::ushort, value); }
  Writer& uint(std::uint32_t value) {
    if (value > UINT8_MAX) return fixed(Code::uint32, value);
    return value == 0 ? bare(Code::uint0) : fixed(Code::uint8, static_cast<std::uint8_t>(value));
  }
  Writer& ulong(std::uint64_t value) {
    if (value > UINT8_MAX) return fixed(Code::ulong64, value);
    return value == 0 ? bare(Code::ulong0) : fixed(Code::ulong8, static_cast<std::uint8_t>(value));
  }
  Writer& int32(std::int32_t value) {
    return is_small(value) ? fixed(Code::int8, static_cast<std::uint8_t>(value))
                           : fixed(Code::int32, static_cast<std::uint32_t>(value));
  }
  Writer& int64(std::int64_t value) {
    return is_small(value) ? fixed(Code::long8, static_cast<std::uint8_t>(value))
                           : fixed(Code::long64, static_cast<std::uint64_t>(value));
  }
  Writer& float64(double value) {
    return fixed(Code::float64, std::bit_cast<std::uint64_t>(value));
  }
  Writer& timestamp(std::int64_t milliseconds) {
    return fixed(Code::timestamp, static_cast<std::uint64_t>(milliseconds));
  }
  Writer& binary(std::string_view bytes) { return sized(Code::binary8, bytes); }
  Writer& string(std::string_view text) { return sized(Code::string8, text); }
  Writer& symbol(std::string_view text) { return sized(Code::symbol8, text); }
  /// The start of a binary, whose bytes the caller adds.
  Writer& binary_head(std::uint32_t size) { return size_of(Code::binary8, size); }

  /// Writes a null for an empty one: `writer.maybe(&Writer::uint, credit)`.
  template <typename Given, typename Taken>
  Writer& maybe(Writer& (Writer::*write)(Taken), const std::optional<Given>& value) {
    return value ? (this->*write)(*value) : null();
  }

  /// Copies a value in the encoding that it has.
  Writer& value(const Value& value);
  /// Copies `count` values that are encoded already.
  Writer& encoded(std::string_view bytes, std::uint32_t count = 1) {
    out_.append(bytes);
    if (count > 0) level_ = {level_.count + count, 0};
    return *this;
  }

  /// Describes the next value.
  Writer& descriptor(std::uint8_t number) {
    char* at = out_.extend(3);
    at[0] = static_cast<char>(Code::described);
    at[1] = static_cast<char>(Code::ulong8);
    at[2] = static_cast<char>(number);
    return *this;
  }
  Writer& descriptor(const Value& descriptor);

  /// `write_items` is called once, and writes to this same writer.
  Writer& list(auto&& write_items) { return compound(Code::list8, false, write_items); }
  /// `write_items` writes keys and values by turns.
  Writer& map(auto&& write_items) { return compound(Code::map8, false, write_items); }
  /// A described list, without the nulls at its end. No field may be a described null.
  Writer& fields(std::uint8_t number, auto&& write_items) {
    return descriptor(number).compound(Code::list8, true, write_items);
  }
  /// `write_items` writes values of one type that has a size, other than arrays, and `wide`
  /// is that type's 32-bit code.
  Writer& array(Code wide, auto&& write_items) {
    const Level outer = std::exchange(level_, {});
    const std::size_t start = out_.size();
    write_items();
    make_array(wide, start, std::exchange(level_, outer).count);
    return counted();
  }
  Writer& symbols(const auto& texts) {
    return array(Code::symbol32, [&] {
      for (const std::string_view text : texts) symbol(text);
    });
  }
  Writer& strings(const auto& texts) {
    return array(Code::string32, [&] {
      for (const std::string_view text : texts) string(text);
    });
  }

 private:
  /// Of the list or map that is being written.
  struct Level {
    std::uint32_t count = 0;
    std::uint32_t last_nulls = 0;
  };

  static constexpr std::size_t kNarrowHeadBytes = 3;

  static bool is_small(std::int64_t value) { return value >= INT8_MIN && value <= INT8_MAX; }
  static Code widened(Code narrow) {
    return static_cast<Code>(static_cast<unsigned>(narrow) + 0x10U);
  }

  Writer& counted() {
    level_ = {level_.count + 1, 0};
    return *this;
  }
  Writer& bare(Code code) {
    *out_.extend(1) = static_cast<char>(code);
    return counted();
  }
  Writer& fixed(Code code, std::unsigned_integral auto bits) {
    char* at = out_.extend(1 + sizeof bits);
    at[0] = static_cast<char>(code);
    amqp::store(at + 1, bits);
    return counted();
  }
  Writer& size_of(Code narrow, std::size_t size) {
    return size <= UINT8_MAX ? fixed(narrow, static_cast<std::uint8_t>(size))
                             : fixed(widened(narrow), static_cast<std::uint32_t>(size));
  }
  Writer& sized(Code narrow, std::string_view bytes) {
    size_of(narrow, bytes.size());
    out_.append(bytes);
    return *this;
  }

  Writer& compound(Code narrow, bool trims, auto& write_items) {
    const Level outer = std::exchange(level_, {});
    const std::size_t start = out_.size();
    (void)out_.extend(kNarrowHeadBytes);
    write_items();
    const Level inner = std::exchange(level_, outer);
    const std::uint32_t trimmed = trims ? inner.last_nulls : 0;
    out_.truncate(out_.size() - trimmed);
    finish(narrow, start, inner.count - trimmed);
    return counted();
  }
  void finish(Code narrow, std::size_t start, std::uint32_t count) {
    const std::size_t size = out_.size() - start - 2;
    char* at = out_.data() + start;
    if (count == 0 && narrow == Code::list8) {
      at[0] = static_cast<char>(Code::list0);
      out_.truncate(start + 1);
    } else if (size <= UINT8_MAX) [[likely]] {
      at[0] = static_cast<char>(narrow);
      at[1] = static_cast<char>(size);
      at[2] = static_cast<char>(count);
    } else {
      finish_wide(widened(narrow), start, count);
    }
  }
  void finish_wide(Code wide, std::size_t start, std::uint32_t count);
  void make_array(Code wide, std::size_t start, std::uint32_t count);

  Buffer& out_;
  Level level_;
};

}  // namespace waybill::amqp10
