#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace waybill {

class Value;
using Array = std::vector<Value>;
using Bytes = std::vector<std::byte>;
using Timestamp = std::chrono::sys_seconds;

/// `digits` divided by ten to the power of `scale`.
struct Decimal {
  std::uint8_t scale = 0;
  std::uint32_t digits = 0;

  bool operator==(const Decimal&) const = default;
};

/// Named values in the order they were set: a message's headers, or a declaration's arguments.
class Table {
 public:
  using Entry = std::pair<std::string, Value>;

  Table() = default;
  Table(std::initializer_list<Entry> entries);
  explicit Table(std::vector<Entry> entries);

  /// Adds the value, or replaces the one with that name.
  void set(std::string_view name, Value value);
  void erase(std::string_view name);

  /// Null if there is no such name.
  [[nodiscard]] const Value* find(std::string_view name) const;

  /// Null if there is no such name, or its value is not a `T`.
  template <typename T>
  [[nodiscard]] const T* get(std::string_view name) const;

  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::vector<Entry>::const_iterator begin() const;
  [[nodiscard]] std::vector<Entry>::const_iterator end() const;

  bool operator==(const Table& other) const;

 private:
  std::vector<Entry> entries_;
};

/// A typed value in a table. Integers of every width arrive as `std::int64_t`, floats as `double`.
class Value {
 public:
  using Variant = std::variant<std::monostate, bool, std::int64_t, double, std::string, Bytes,
                               Timestamp, Decimal, Array, Table>;

  Value() = default;
  Value(bool value) : value_(value) {}
  Value(int value) : value_(std::int64_t{value}) {}
  Value(std::int64_t value) : value_(value) {}
  Value(double value) : value_(value) {}
  Value(const char* value) : value_(std::string(value)) {}
  Value(std::string value) : value_(std::move(value)) {}
  Value(Bytes value) : value_(std::move(value)) {}
  Value(Timestamp value) : value_(value) {}
  Value(Decimal value) : value_(value) {}
  Value(Array value) : value_(std::move(value)) {}
  Value(Table value) : value_(std::move(value)) {}

  /// Null if this is not a `T`.
  template <typename T>
  [[nodiscard]] const T* get() const {
    return std::get_if<T>(&value_);
  }

  [[nodiscard]] const Variant& variant() const { return value_; }

  bool operator==(const Value& other) const;

 private:
  Variant value_;
};

template <typename T>
const T* Table::get(std::string_view name) const {
  const Value* value = find(name);
  return value != nullptr ? value->get<T>() : nullptr;
}

/// A message with its address. A property that is left empty is not sent.
struct Message {
  /// Empty is the default exchange, which routes to the queue named by `routing_key`.
  std::string exchange{};
  std::string routing_key{};
  std::string body{};
  std::string message_id{};
  std::string content_type{};
  Table headers{};

  /// Names a delayed or recurring message, so that it can be replaced or cancelled. Needs Waybill.
  std::string schedule_key{};
  bool persistent = true;
  /// Whether a message that reaches no queue is returned rather than dropped.
  bool mandatory = true;

  std::string correlation_id{};
  std::string reply_to{};
  /// The time to live in milliseconds, as text.
  std::string expiration{};
  std::string content_encoding{};
  std::string type{};
  std::string user_id{};
  std::string app_id{};
  std::optional<std::uint8_t> priority{};
  std::optional<Timestamp> timestamp{};
};

/// 128 random bits as 32 hexadecimal digits, fit for a `message_id`. Safe on any thread.
[[nodiscard]] std::string unique_id();

}  // namespace waybill
