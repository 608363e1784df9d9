#include "broker/groups/group_rule.h"

#include <algorithm>
#include <array>

#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

/// In the order of `KeySource::Field`.
constexpr std::array<std::string_view, 5> kKeyFields = {"routing_key", "correlation_id", "app_id",
                                                        "type", "header:"};

}  // namespace

std::optional<KeySource> KeySource::parse(std::string_view text) {
  KeySource source;
  if (text.starts_with(kKeyFields.back())) {
    source.field_ = Field::header;
    source.header_ = text.substr(kKeyFields.back().size());
    if (source.header_.empty() || source.header_.size() > amqp::kShortStringMax)
      return std::nullopt;
    return source;
  }
  const auto* found = std::ranges::find(kKeyFields, text);
  if (found == kKeyFields.end()) return std::nullopt;
  source.field_ = static_cast<Field>(found - kKeyFields.begin());
  return source;
}

std::string KeySource::text() const {
  return std::string(kKeyFields.at(static_cast<std::size_t>(field_))) + header_;
}

std::string_view KeySource::key_in(const Message& message, const amqp::Properties& properties,
                                   std::string& storage) const {
  switch (field_) {
    case Field::routing_key:
      return message.routing_key;
    case Field::correlation_id:
      return properties.correlation_id.value_or("");
    case Field::app_id:
      return properties.app_id.value_or("");
    case Field::type:
      return properties.type.value_or("");
    case Field::header:
      break;
  }
  const auto value = find_header(properties, header_);
  if (!value) return {};
  if (value->as_integer()) return storage = key_text(*value);
  return value->as_string().value_or("");
}

}  // namespace waybill::broker
