#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/buffer.h"
#include "broker/message.h"
#include "wire/amqp10/sections.h"

namespace waybill::broker {

/// A value as filters compare it: null, a boolean, a whole number, a fraction, or any kind of
/// bytes.
using Operand = std::variant<std::monostate, bool, __int128, double, std::string_view>;

/// Null for a compound value.
[[nodiscard]] Operand operand_of(const amqp10::Value& value);
[[nodiscard]] std::optional<double> real_of(const Operand& operand);
/// Numbers of different types are compared by their values.
[[nodiscard]] bool are_equal(const Operand& left, const Operand& right);

/// The fields of a message that some filters ask for, all read in one pass.
class Operands {
 public:
  using Slot = std::size_t;

  static constexpr Slot kPriority = 0;
  [[nodiscard]] static Slot slot_of(amqp10::Property property) {
    return 1 + static_cast<Slot>(property);
  }
  [[nodiscard]] Slot slot_of(std::string_view application_property);

  /// They are valid as long as the message is.
  void read(const Message& message);
  /// Empty if the message lacks that field.
  [[nodiscard]] const std::optional<Operand>& operator[](Slot slot) const { return values_[slot]; }

 private:
  static constexpr Slot kFirstNamed = 2 + static_cast<Slot>(amqp10::Property::reply_to_group_id);

  boost::unordered_flat_map<std::string, Slot, StringHash, std::equal_to<>> named_;
  std::vector<std::optional<Operand>> values_;
  Buffer converted_;
};

}  // namespace waybill::broker
