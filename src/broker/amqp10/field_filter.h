#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/amqp10/sql_expression.h"
#include "broker/streams/request.h"

namespace waybill::broker {

/// Chooses messages by AMQP 1.0's filter expressions: one in SQL, or else one for each of the
/// sections of properties.
class FieldFilter final : public StreamFilter {
 public:
  explicit FieldFilter(Broker& broker) : broker_(broker) {}

  /// False, and nothing changes, unless it is a valid filter that can go with the earlier ones.
  [[nodiscard]] bool add(const amqp10::Value& filter);
  [[nodiscard]] bool empty() const { return !sql_ && conditions_.empty(); }
  /// Messages have to pass that one too. It may be null.
  void add_first(std::unique_ptr<const StreamFilter> first) { first_ = std::move(first); }

  [[nodiscard]] bool matches(const Message& message) const override;

 private:
  struct Condition {
    enum class Kind : std::uint8_t { present, equal, prefix, suffix };

    Operands::Slot slot = 0;
    Kind kind = Kind::equal;
    Operand value;  ///< Bytes are in `bytes`.
    std::string bytes;

    [[nodiscard]] static std::optional<Condition> of(const amqp10::Value& wanted);
    [[nodiscard]] bool holds(const Operand& found) const;
  };

  [[nodiscard]] bool add_conditions(const amqp10::Value& fields, amqp10::Section section);

  Broker& broker_;
  std::unique_ptr<const StreamFilter> first_;
  std::optional<SqlExpression> sql_;
  std::vector<Condition> conditions_;
  std::vector<amqp10::Section> sections_;
  mutable Operands operands_;
};

}  // namespace waybill::broker
