#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/parsed.h"
#include "base/work.h"
#include "broker/amqp10/operands.h"

namespace waybill::broker {

/// The tree of an SQL filter. The limit on its tokens bounds its depth.
struct SqlExpression {
  enum class Kind : std::uint8_t {
    constant,
    bytes,
    field,
    now,
    both,
    either,
    negation,
    equal,
    less,
    at_most,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    among,
    is_null,
    like,
  };

  /// In the pattern of a `like`. No character of UTF-8 has these bytes.
  static constexpr char kAnyText = '\xFF';
  static constexpr char kAnyCharacter = '\xFE';
  /// What the patterns of an expression may take for one message. Past that, they are unknown.
  static constexpr Work kPatternStepsMax = 2U << 20U;

  Kind kind = Kind::constant;
  std::vector<SqlExpression> parts;
  Operand constant;
  std::string bytes;
  Operands::Slot slot = 0;

  /// Makes room in `operands` for the fields that it names.
  [[nodiscard]] static Parsed<SqlExpression> parse(std::string_view text, Operands& operands);

  /// False also where it is unknown. Adds what it took to `work`.
  [[nodiscard]] bool holds(const Operands& operands, WallTime now, Work& work) const;
};

}  // namespace waybill::broker
