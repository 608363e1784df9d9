#include "broker/ignored_arguments.h"

#include "base/log.h"
#include "broker/routing/exchange.h"
#include "wire/amqp091/names.h"

namespace waybill::broker {
namespace {

bool is_read_by_exchange_type(const Declaration& exchange, std::string_view name) {
  if (name == amqp::argument::kDelayedType) return exchange.type == amqp::kDelayedExchangeType;
  if (name == "hash-header" || name == "hash-property") {
    return Exchange::routing_type(exchange) == kConsistentHashType;
  }
  return exchange.type == amqp::federation::kExchangeType &&
         (name == amqp::federation::kMaxHops || name == amqp::federation::kDownstreamName ||
          name == amqp::federation::kDownstreamVhost);
}

}  // namespace

bool is_ignored_by(Kind kind, const Declaration& declaration, std::string_view argument) {
  return is_ignored_argument(kind, argument) &&
         (kind != Kind::exchange || !is_read_by_exchange_type(declaration, argument));
}

void IgnoredArguments::warn_of(const Holder& holder) {
  const Declaration& declaration = holder.declaration();
  for (const amqp::Field field : declaration.table()) {
    if (!is_ignored_by(holder.kind(), declaration, field.name)) continue;
    if (holder.stored() || is_new(field.name)) {
      return log::warn("the argument {} of {} has no effect", field.name, holder.label());
    }
  }
}

bool IgnoredArguments::is_new(std::string_view name) {
  if (names_.contains(name)) return false;
  if (names_.size() == kNamesMax) names_.clear();
  names_.emplace(name);
  return true;
}

}  // namespace waybill::broker
