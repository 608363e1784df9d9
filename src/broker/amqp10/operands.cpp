#include "broker/amqp10/operands.h"

#include "wire/amqp10/outgoing.h"

namespace waybill::broker {

Operand operand_of(const amqp10::Value& value) {
  if (const auto flag = value.as_bool()) return *flag;
  if (const auto number = value.as_unsigned()) return __int128{*number};
  if (const auto number = value.as_integer()) return __int128{*number};
  if (const auto number = value.as_timestamp()) return __int128{*number};
  if (const auto number = value.as_real()) return *number;
  if (value.code == amqp10::Code::character) return __int128{amqp::Reader(value.raw).u32()};
  if (value.is_null() || value.as_list() || value.as_map() || value.as_array()) return {};
  return value.raw;
}

std::optional<double> real_of(const Operand& operand) {
  if (const auto* whole = std::get_if<__int128>(&operand)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&operand)) return *real;
  return std::nullopt;
}

bool are_equal(const Operand& left, const Operand& right) {
  if (left.index() == right.index()) return left == right;
  return real_of(left) && real_of(left) == real_of(right);
}

Operands::Slot Operands::slot_of(std::string_view application_property) {
  const Slot next = kFirstNamed + named_.size();
  return named_.try_emplace(std::string(application_property), next).first->second;
}

void Operands::read(const Message& message) {
  constexpr std::uint8_t kDefaultPriority = 4;
  constexpr std::size_t kKeptBytesMax = 4U << 10U;
  const amqp::Properties properties = message.parsed();
  std::string_view sections = message.envelope;
  if (message.format == Message::Format::amqp091) {
    converted_.clear();
    if (converted_.capacity() > kKeptBytesMax) converted_.shrink_to_fit();
    amqp10::write_converted_properties(converted_, properties);
    sections = converted_.view();
  }
  const auto envelope = amqp10::Envelope::of(sections);
  values_.assign(kFirstNamed + named_.size(), std::nullopt);
  values_[kPriority] = __int128{properties.priority.value_or(kDefaultPriority)};
  amqp10::Items fields = envelope.properties.as_list().value_or(amqp10::Items());
  for (Slot slot = slot_of(amqp10::Property::message_id); slot < kFirstNamed; ++slot) {
    values_[slot] = operand_of(fields.next());
  }
  if (named_.empty()) return;
  for (const auto& [key, value] :
       envelope.application_properties.as_map().value_or(amqp10::Map())) {
    const auto found = named_.find(key.raw);
    if (found != named_.end()) values_[found->second] = operand_of(value);
  }
}

}  // namespace waybill::broker
