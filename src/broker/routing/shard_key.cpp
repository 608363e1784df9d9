#include "broker/routing/shard_key.h"

#include <algorithm>
#include <array>

#include "broker/routing/directives.h"
#include "broker/routing/router.h"

namespace waybill::broker {

Result<std::optional<ShardKey>> ShardKey::of(std::string_view type, amqp::Table arguments) {
  if (type == kRandomType || type == kLocalRandomType) {
    return ShardKey(Part::header, header::kScheduleKey);
  }
  const amqp::Value header = arguments.find("hash-header").value_or(amqp::Value());
  const amqp::Value property = arguments.find("hash-property").value_or(amqp::Value());
  const bool by_header = header.type != amqp::FieldType::none;
  const bool by_property = property.type != amqp::FieldType::none;
  if (type != kConsistentHashType || (!by_header && !by_property)) return std::nullopt;
  if (by_header && by_property) {
    return fail(Fault::invalid, "hash-header and hash-property are mutually exclusive");
  }
  if (by_header) {
    if (!header.as_string())
      return fail(Fault::invalid, "invalid arg 'hash-header': expected a string");
    return ShardKey(Part::header, header.raw);
  }
  constexpr std::array<std::string_view, 3> kProperties{"message_id", "correlation_id",
                                                        "timestamp"};
  const auto* found = std::ranges::find(kProperties, property.as_string());
  if (found == kProperties.end()) {
    return fail(
        Fault::invalid,
        "Unsupported property: {}; hash-property is message_id, correlation_id or timestamp",
        property.as_string().value_or("not a string"));
  }
  return ShardKey(static_cast<Part>(found - kProperties.begin()));
}

std::string ShardKey::in(const amqp::Properties& properties) const {
  switch (part_) {
    case Part::message_id:
      return std::string(properties.message_id.value_or(""));
    case Part::correlation_id:
      return std::string(properties.correlation_id.value_or(""));
    case Part::timestamp:
      return properties.timestamp ? std::to_string(*properties.timestamp) : "";
    case Part::header:
      break;
  }
  return key_text(find_header(properties, header_).value_or(amqp::Value()));
}

}  // namespace waybill::broker
