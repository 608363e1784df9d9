#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "wire/amqp091/table.h"
#include "wire/amqp091/wire.h"

/// Builds tables and arrays. The C++ type of a value picks its wire type:
///
///     bool, std::int32_t, std::int64_t, double, Timestamp, strings, Table, Array
///
/// A `Value` or `Field` is copied unchanged, so editing headers keeps every other wire type.
namespace waybill::amqp {

struct Timestamp {
  std::uint64_t seconds = 0;
};

/// Owns the bytes of a table or array. `clear` keeps the memory, so a reused one stops allocating.
class ItemsBuilder {
 public:
  [[nodiscard]] bool empty() const { return raw_.empty(); }
  void clear() { raw_.clear(); }
  void reserve(std::size_t bytes) { raw_.reserve(bytes); }

  /// The bytes to keep; `Table(bytes)` or `Array(bytes)` reads them again.
  [[nodiscard]] std::string release() { return std::exchange(raw_, {}); }

 protected:
  [[nodiscard]] std::string_view raw() const { return raw_; }
  Writer<std::string> writer() { return Writer(raw_); }

  void put(const Value& value) {
    raw_ += static_cast<char>(value.type);
    if (has_length_prefix(value.type)) {
      writer().long_string(value.raw);
    } else {
      raw_ += value.raw;
    }
  }
  void put(bool value) { put_number(FieldType::boolean, static_cast<std::uint8_t>(value)); }
  void put(std::int32_t value) { put_number(FieldType::int32, static_cast<std::uint32_t>(value)); }
  void put(std::int64_t value) { put_number(FieldType::int64, static_cast<std::uint64_t>(value)); }
  void put(double value) { put_number(FieldType::float64, std::bit_cast<std::uint64_t>(value)); }
  void put(Timestamp value) { put_number(FieldType::timestamp, value.seconds); }
  void put(std::string_view value) { put(Value{FieldType::string, value}); }
  void put(const char* value) { put(std::string_view(value)); }
  void put(Table value) { put(Value{FieldType::table, value.raw()}); }
  void put(Array value) { put(Value{FieldType::array, value.raw()}); }

 private:
  void put_number(FieldType type, std::unsigned_integral auto bits) {
    raw_ += static_cast<char>(type);
    writer().integer(bits);
  }

  std::string raw_;
};

class ArrayBuilder : public ItemsBuilder {
 public:
  template <typename T>
  ArrayBuilder& add(const T& value) {
    put(value);
    return *this;
  }

  /// Valid until the next change.
  [[nodiscard]] Array view() const { return Array(raw()); }
};

class TableBuilder : public ItemsBuilder {
 public:
  /// Appends; it does not replace an earlier field of that name.
  template <typename T>
  TableBuilder& add(std::string_view name, const T& value) {
    writer().short_string(name);
    put(value);
    return *this;
  }

  TableBuilder& add(const Field& field) { return add(field.name, field.value); }

  /// Copies the fields of `table`, apart from those with one of the names in `left_out`.
  template <typename... Names>
  TableBuilder& add_all_except(Table table, const Names&... left_out) {
    for (const Field field : table) {
      if (((field.name != left_out) && ...)) {
        add(field);
      }
    }
    return *this;
  }

  /// Valid until the next change.
  [[nodiscard]] Table view() const { return Table(raw()); }
};

}  // namespace waybill::amqp
