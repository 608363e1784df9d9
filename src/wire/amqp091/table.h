#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "wire/amqp091/error.h"
#include "wire/amqp091/wire.h"

/// Field tables, read in place. Every view borrows its bytes. Iterating is safe on any bytes and
/// stops at the first malformed field; `validate` tells whether there is one.
namespace waybill::amqp {

inline constexpr int kTableNestingDefault = 64;

/// RabbitMQ's type tags, which differ from those in the 0-9-1 specification.
enum class FieldType : char {
  boolean = 't',
  int8 = 'b',
  uint8 = 'B',
  int16 = 's',
  uint16 = 'u',
  int32 = 'I',
  uint32 = 'i',
  int64 = 'l',
  int64_spec = 'L',  ///< The specification's tag for int64, which py-amqp sends.
  float32 = 'f',
  float64 = 'd',
  decimal = 'D',
  string = 'S',
  bytes = 'x',
  array = 'A',
  timestamp = 'T',
  table = 'F',
  none = 'V',
};

/// RabbitMQ's word for a type in its reply texts, such as "longstr" or "signedint".
[[nodiscard]] std::string_view name_of(FieldType type);

/// Whether the wire puts a 32-bit length before values of this type.
[[nodiscard]] constexpr bool has_length_prefix(FieldType type) {
  return type == FieldType::string || type == FieldType::bytes || type == FieldType::array ||
         type == FieldType::table;
}

class Table;
class Array;

/// One typed value. Each `as_` function is empty if the value has another type.
struct Value {
  FieldType type = FieldType::none;
  std::string_view raw;  ///< As on the wire, without the tag or a length prefix.

  /// Any integer type; not a timestamp.
  [[nodiscard]] std::optional<std::int64_t> as_integer() const;
  /// Any integer, float or decimal.
  [[nodiscard]] std::optional<double> as_double() const;
  /// A string or a byte array.
  [[nodiscard]] std::optional<std::string_view> as_string() const;
  [[nodiscard]] std::optional<bool> as_bool() const;
  /// A boolean, or the text "true" or "false", which is all that some clients can send.
  [[nodiscard]] std::optional<bool> as_flag() const;
  /// Seconds since the epoch.
  [[nodiscard]] std::optional<std::uint64_t> as_timestamp() const;
  [[nodiscard]] std::optional<Table> as_table() const;
  [[nodiscard]] std::optional<Array> as_array() const;

  /// The same type and bytes.
  bool operator==(const Value&) const = default;
};

struct Field {
  std::string_view name;
  Value value;

  bool operator==(const Field&) const = default;
};

/// Reads a tag and its value. An unknown tag fails the reader.
inline void read_item(Reader& reader, Value& value) {
  value.type = static_cast<FieldType>(reader.u8());
  std::size_t size = 0;
  switch (value.type) {
    using enum FieldType;
    case none:
      break;
    case boolean:
    case int8:
    case uint8:
      size = 1;
      break;
    case int16:
    case uint16:
      size = 2;
      break;
    case int32:
    case uint32:
    case float32:
      size = 4;
      break;
    case decimal:
      size = 5;
      break;
    case int64:
    case int64_spec:
    case float64:
    case timestamp:
      size = 8;
      break;
    case string:
    case bytes:
    case array:
    case table:
      size = reader.u32();
      break;
    default:
      reader.fail();
  }
  value.raw = reader.bytes(size);
}

inline void read_item(Reader& reader, Field& field) {
  field.name = reader.short_string();
  read_item(reader, field.value);
}

/// The encoded fields of a table or values of an array, without the length prefix.
template <typename Item>
class Items {
 public:
  class Iterator {
   public:
    using value_type = Item;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(std::string_view raw) : reader_(raw) { ++*this; }

    Item operator*() const { return item_; }
    Iterator& operator++() {
      read_item(reader_, item_);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !reader_.ok(); }

   private:
    Reader reader_;
    Item item_;
  };

  constexpr Items() = default;
  constexpr explicit Items(std::string_view raw) : raw_(raw) {}

  [[nodiscard]] std::string_view raw() const { return raw_; }
  [[nodiscard]] bool empty() const { return raw_.empty(); }
  [[nodiscard]] Iterator begin() const { return Iterator(raw_); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

  /// The same bytes, so also the same order.
  bool operator==(const Items&) const = default;

 private:
  std::string_view raw_;
};

class Array : public Items<Value> {
 public:
  using Items::Items;
};

class Table : public Items<Field> {
 public:
  using Items::Items;

  /// The first field of that name.
  [[nodiscard]] std::optional<Value> find(std::string_view name) const {
    for (const Field field : *this) {
      if (field.name == name) {
        return field.value;
      }
    }
    return std::nullopt;
  }
};

/// Checks every field at every depth. The table itself is the first level, and each table or array
/// inside it one more.
[[nodiscard]] Result<> validate(Table table, int nesting_max = kTableNestingDefault);

}  // namespace waybill::amqp
