#include "broker/amqp10/field_filter.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kFilterFieldsMax = 16;
constexpr std::size_t kFilterBytesMax = 16U << 10U;

/// Whether a property can have a value of that type.
bool goes_with(amqp10::Property property, const amqp10::Value& value) {
  const std::string_view type = name_of(value.code);
  switch (property) {
    using enum amqp10::Property;
    case message_id:
    case correlation_id:
      return type == "ulong" || type == "uuid" || type == "binary" || type == "string";
    case user_id:
      return type == "binary";
    case content_type:
    case content_encoding:
      return type == "symbol";
    case absolute_expiry_time:
    case creation_time:
      return type == "timestamp";
    case group_sequence:
      return type == "uint";
    default:
      return type == "string";
  }
}

}  // namespace

std::optional<FieldFilter::Condition> FieldFilter::Condition::of(const amqp10::Value& wanted) {
  if (wanted.is_null()) return Condition{.kind = Kind::present};
  const Operand value = operand_of(wanted);
  if (value.index() == 0) return std::nullopt;
  if (!std::holds_alternative<std::string_view>(value)) return Condition{.value = value};
  const auto with_bytes = [&wanted](Kind kind, std::size_t from) {
    return Condition{0, kind, std::string_view(), std::string(wanted.raw.substr(from))};
  };
  const std::string_view text = wanted.as_string().value_or("");
  if (text.starts_with("&p:")) return with_bytes(Kind::prefix, 3);
  if (text.starts_with("&s:")) return with_bytes(Kind::suffix, 3);
  if (text.starts_with("&&")) return with_bytes(Kind::equal, 1);
  if (text.starts_with('&')) return std::nullopt;
  return with_bytes(Kind::equal, 0);
}

bool FieldFilter::Condition::holds(const Operand& found) const {
  if (kind == Kind::present) return true;
  if (!std::holds_alternative<std::string_view>(value)) return are_equal(value, found);
  const auto* text = std::get_if<std::string_view>(&found);
  if (text == nullptr) return false;
  if (kind == Kind::equal) return *text == bytes;
  return kind == Kind::prefix ? text->starts_with(bytes) : text->ends_with(bytes);
}

bool FieldFilter::add(const amqp10::Value& filter) {
  if (sql_ || filter.raw.size() > kFilterBytesMax) return false;
  if (filter.is_described_as(0x173, "amqp:properties-filter")) {
    return add_conditions(filter, amqp10::Section::properties);
  }
  if (filter.is_described_as(0x174, "amqp:application-properties-filter")) {
    return add_conditions(filter, amqp10::Section::application_properties);
  }
  if (!filter.is_described_as(0x120, "amqp:sql-filter") || !filter.as_string() || !empty()) {
    return false;
  }
  Operands operands;
  auto parsed = SqlExpression::parse(filter.raw, operands);
  if (!parsed) {
    // The protocol has no way to tell the client why.
    log::warn("an SQL filter is not applied: {}", printable(whole_characters(parsed.error(), 200)));
    return false;
  }
  sql_ = std::move(*parsed);
  operands_ = std::move(operands);
  return true;
}

bool FieldFilter::add_conditions(const amqp10::Value& fields, amqp10::Section section) {
  const amqp10::Map map = fields.as_map().value_or(amqp10::Map());
  if (map.empty() || map.size() > kFilterFieldsMax || std::ranges::count(sections_, section) > 0) {
    return false;
  }
  const bool are_named = section == amqp10::Section::application_properties;
  std::vector<Condition> added;
  for (const auto& [key, wanted] : map) {
    const auto property = amqp10::property_named(key.as_symbol().value_or(""));
    const bool is_known =
        are_named ? key.as_string().has_value() : property && goes_with(*property, wanted);
    auto condition = Condition::of(wanted);
    if (!is_known || !condition) return false;
    if (!are_named) condition->slot = Operands::slot_of(*property);
    added.push_back(std::move(*condition));
  }
  auto entry = map.begin();
  for (Condition& condition : added) {
    if (are_named) condition.slot = operands_.slot_of((*entry).key.raw);
    conditions_.push_back(std::move(condition));
    ++entry;
  }
  sections_.push_back(section);
  return true;
}

bool FieldFilter::matches(const Message& message) const {
  if (first_ && !first_->matches(message)) return false;
  operands_.read(message);
  Work work = cost::kMessage + (4 * (message.properties.size() + message.envelope.size()));
  const bool holds = sql_ ? sql_->holds(operands_, broker_.now(), work)
                          : std::ranges::all_of(conditions_, [this](const Condition& condition) {
                              const auto& found = operands_[condition.slot];
                              return found && condition.holds(*found);
                            });
  broker_.meter().add(work);
  return holds;
}

}  // namespace waybill::broker
