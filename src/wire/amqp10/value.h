#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "base/parsed.h"
#include "wire/amqp091/wire.h"

/// AMQP 1.0's types, read in place. Every view borrows its bytes. Reading is safe on any bytes,
/// takes no memory and does not recurse; `validate` looks inside lists, maps and arrays.
namespace waybill::amqp10 {

inline constexpr int kNestingDefault = 64;

/// The byte that opens a value. Its upper half says how long the value is.
enum class Code : std::uint8_t {
  described = 0x00,
  null = 0x40,
  true0 = 0x41,
  false0 = 0x42,
  uint0 = 0x43,
  ulong0 = 0x44,
  list0 = 0x45,
  ubyte = 0x50,
  byte = 0x51,
  uint8 = 0x52,
  ulong8 = 0x53,
  int8 = 0x54,
  long8 = 0x55,
  boolean = 0x56,
  ushort = 0x60,
  short16 = 0x61,
  uint32 = 0x70,
  int32 = 0x71,
  float32 = 0x72,
  character = 0x73,
  decimal32 = 0x74,
  ulong64 = 0x80,
  long64 = 0x81,
  float64 = 0x82,
  timestamp = 0x83,
  decimal64 = 0x84,
  decimal128 = 0x94,
  uuid = 0x98,
  binary8 = 0xA0,
  string8 = 0xA1,
  symbol8 = 0xA3,
  binary32 = 0xB0,
  string32 = 0xB1,
  symbol32 = 0xB3,
  list8 = 0xC0,
  map8 = 0xC1,
  list32 = 0xD0,
  map32 = 0xD1,
  array8 = 0xE0,
  array32 = 0xF0,
};

/// How many bytes give the size of such a value: 0, 1 or 4.
[[nodiscard]] constexpr std::size_t size_width(Code code) {
  const unsigned half = static_cast<unsigned>(code) >> 4U;
  if (half < 0xA) return 0;
  return (half & 1U) == 0 ? 1 : 4;
}

/// The specification's word for a type, such as "ulong". Empty for a code that it does not define.
[[nodiscard]] std::string_view name_of(Code code);

class Items;
class Map;

/// One typed value. Each `as_` function is empty if the value has another type, and takes every
/// encoding of its own. None of them looks at the descriptor.
struct Value {
  Code code = Code::null;
  std::string_view raw;     ///< As on the wire, without the code or the size.
  std::string_view prefix;  ///< A described value's zero byte and descriptor.

  [[nodiscard]] bool is_null() const { return code == Code::null; }
  [[nodiscard]] bool is_described() const { return !prefix.empty(); }
  /// A ulong or a symbol, as a rule. Null unless the value is described.
  [[nodiscard]] Value descriptor() const;
  /// Whether the descriptor is that number or that symbol.
  [[nodiscard]] bool is_described_as(std::uint64_t number, std::string_view symbol) const;

  [[nodiscard]] std::optional<bool> as_bool() const {
    if (code == Code::true0 || code == Code::false0) return code == Code::true0;
    if (code == Code::boolean) return raw[0] != 0;
    return std::nullopt;
  }
  /// A ubyte, ushort, uint or ulong.
  [[nodiscard]] std::optional<std::uint64_t> as_unsigned() const {
    switch (code) {
      using enum Code;
      case uint0:
      case ulong0:
        return 0;
      case ubyte:
      case uint8:
      case ulong8:
        return amqp::load<std::uint8_t>(raw.data());
      case ushort:
        return amqp::load<std::uint16_t>(raw.data());
      case uint32:
        return amqp::load<std::uint32_t>(raw.data());
      case ulong64:
        return amqp::load<std::uint64_t>(raw.data());
      default:
        return std::nullopt;
    }
  }
  /// Any unsigned type, if the number fits 32 bits.
  [[nodiscard]] std::optional<std::uint32_t> as_uint() const {
    const auto number = as_unsigned();
    if (!number || *number > UINT32_MAX) return std::nullopt;
    return static_cast<std::uint32_t>(*number);
  }
  /// Any integer type, if the number fits; not a timestamp.
  [[nodiscard]] std::optional<std::int64_t> as_integer() const;
  /// A float or a double.
  [[nodiscard]] std::optional<double> as_real() const;
  /// Milliseconds since the epoch.
  [[nodiscard]] std::optional<std::int64_t> as_timestamp() const;

  [[nodiscard]] std::optional<std::string_view> as_binary() const {
    return raw_if(Code::binary8, Code::binary32);
  }
  /// Nothing has checked that it is UTF-8.
  [[nodiscard]] std::optional<std::string_view> as_string() const {
    return raw_if(Code::string8, Code::string32);
  }
  [[nodiscard]] std::optional<std::string_view> as_symbol() const {
    return raw_if(Code::symbol8, Code::symbol32);
  }
  /// A string or a symbol.
  [[nodiscard]] std::optional<std::string_view> as_text() const {
    const auto text = as_string();
    return text ? text : as_symbol();
  }

  [[nodiscard]] std::optional<Items> as_list() const;
  [[nodiscard]] std::optional<Items> as_array() const;
  [[nodiscard]] std::optional<Map> as_map() const;
  /// For a field that may hold several symbols: whether it is this one, or an array with it.
  [[nodiscard]] bool has_symbol(std::string_view symbol) const;

  /// The same encoding and bytes.
  bool operator==(const Value&) const = default;

 private:
  [[nodiscard]] std::optional<std::string_view> raw_if(Code narrow, Code wide) const {
    return code == narrow || code == wide ? std::optional(raw) : std::nullopt;
  }
};

/// Reads values from untrusted bytes. A value that ends too soon fails it for good, and from then
/// on it yields nulls, so one look at `ok` after the last read is enough.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool ok() const { return bytes_.ok(); }
  [[nodiscard]] bool at_end() const { return bytes_.at_end(); }
  [[nodiscard]] std::string_view rest() const { return bytes_.rest(); }

  [[gnu::always_inline]] Value next() { return payload(constructor()); }

  /// The two halves of `next`. An array has one constructor for all of its elements.
  [[gnu::always_inline]] Value constructor() {
    const char* start = rest().data();
    // As every performative and section begins, unless its client is unusual.
    if (rest().size() >= 4 && start[0] == 0 && start[1] == static_cast<char>(Code::ulong8) &&
        start[3] != 0) {
      return {static_cast<Code>(bytes_.bytes(4)[3]), {}, {start, 3}};
    }
    Value value{static_cast<Code>(bytes_.u8())};
    while (value.code == Code::described && ok()) {
      take(static_cast<Code>(bytes_.u8()));
      value.prefix = {start, rest().data()};
      value.code = static_cast<Code>(bytes_.u8());
    }
    return value;
  }
  [[gnu::always_inline]] Value payload(Value value) {
    value.raw = take(value.code);
    return ok() ? value : Value();
  }

 private:
  [[gnu::always_inline]] std::string_view take(Code code) {
    const unsigned half = static_cast<unsigned>(code) >> 4U;
    if (half >= 0xA) return (half & 1U) == 0 ? bytes_.short_string() : bytes_.long_string();
    if (half < 4) [[unlikely]] {
      bytes_.fail();
      return {};
    }
    return bytes_.bytes((1U << (half - 4)) >> 1U);
  }

  amqp::Reader bytes_;
};

/// The items of a list or array, or the keys and values of a map by turns. It is a cursor: copy it
/// to read the items again.
class Items {
 public:
  class Iterator;

  Items() = default;
  /// Requires a list, map or array.
  [[gnu::always_inline]] explicit Items(const Value& compound) {
    if (compound.code == Code::list0) return;
    amqp::Reader bytes(compound.raw);
    left_ = size_width(compound.code) == 1 ? bytes.u8() : bytes.u32();
    reader_ = Reader(bytes.rest());
    is_array_ = compound.code >= Code::array8;
    if (is_array_) element_ = reader_.constructor();
    // Elements such as nulls take no bytes, so a few bytes could claim billions of them.
    sound_ = bytes.ok() && left_ <= compound.raw.size() + (is_array_ ? UINT8_MAX : 0);
    if (!sound_) left_ = 0;
  }

  /// How many have not been read.
  [[nodiscard]] std::uint32_t size() const { return left_; }
  [[nodiscard]] bool empty() const { return left_ == 0; }
  /// False once an item was malformed.
  [[nodiscard]] bool ok() const { return sound_ && reader_.ok(); }
  /// The bytes of those that have not been read.
  [[nodiscard]] std::string_view rest() const { return reader_.rest(); }
  /// The code and descriptor that an array's elements share.
  [[nodiscard]] const Value& element() const { return element_; }

  /// Null after the last, which is what a field that is left out means.
  [[gnu::always_inline]] Value next() {
    if (left_ == 0) return {};
    --left_;
    return reader_.payload(is_array_ ? element_ : reader_.constructor());
  }
  void skip(std::uint32_t count = 1) {
    for (; count > 0; --count) next();
  }

  /// Iterating leaves the cursor where it is, and stops at a malformed item.
  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  Reader reader_{{}};
  Value element_;
  std::uint32_t left_ = 0;
  bool is_array_ = false;
  bool sound_ = true;
};

class Items::Iterator {
 public:
  using value_type = Value;
  using difference_type = std::ptrdiff_t;

  explicit Iterator(const Items& items) : items_(items) { ++*this; }

  Value operator*() const { return item_; }
  Iterator& operator++() {
    ended_ = items_.empty();
    item_ = items_.next();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return ended_ || !items_.ok(); }

 private:
  Items items_;
  Value item_;
  bool ended_ = false;
};

inline Items::Iterator Items::begin() const { return Iterator(*this); }

struct Entry {
  Value key;
  Value value;
};

class Map {
 public:
  class Iterator {
   public:
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(const Items& items) : items_(items) { ++*this; }

    const Entry& operator*() const { return entry_; }
    Iterator& operator++() {
      ended_ = items_.size() < 2;
      entry_.key = items_.next();
      entry_.value = items_.next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return ended_ || !items_.ok(); }

   private:
    Items items_;
    Entry entry_;
    bool ended_ = false;
  };

  Map() = default;
  explicit Map(const Items& items) : items_(items) {}

  [[nodiscard]] std::uint32_t size() const { return items_.size() / 2; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] const Items& items() const { return items_; }
  [[nodiscard]] Iterator begin() const { return Iterator(items_); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

  /// The value of the first key that is this string or symbol.
  [[nodiscard]] std::optional<Value> find(std::string_view key) const;

 private:
  Items items_;
};

inline std::optional<Items> Value::as_list() const {
  if (code != Code::list0 && code != Code::list8 && code != Code::list32) return std::nullopt;
  return Items(*this);
}

inline std::optional<Items> Value::as_array() const {
  if (code != Code::array8 && code != Code::array32) return std::nullopt;
  return Items(*this);
}

inline std::optional<Map> Value::as_map() const {
  if (code != Code::map8 && code != Code::map32) return std::nullopt;
  return Map(Items(*this));
}

/// Checks every code, size and count at every depth, in time that is linear in the bytes. The value
/// itself is the first level, and each list, map or array inside it one more.
[[nodiscard]] Parsed<void> validate(const Value& value, int nesting_max = kNestingDefault);

}  // namespace waybill::amqp10
