#include "broker/policy.h"

#include <algorithm>
#include <array>

#include "broker/holder.h"

namespace waybill::broker {

Result<Policy> Policy::make(std::string_view name, std::string_view pattern,
                            std::string_view apply_to, std::int64_t priority,
                            amqp::Table definition, Tier tier) {
  constexpr std::array<std::string_view, 6> kinds = {"all",           "queues",    "classic_queues",
                                                     "quorum_queues", "exchanges", "streams"};
  const auto invalid = [name, tier](std::string_view part, std::string_view problem) {
    return fail(Fault::invalid, "invalid '{}' in {} '{}': {}", part, name_of(tier), name, problem);
  };
  const auto compiled = access::Pattern::compile(pattern);
  if (!compiled) return invalid("pattern", compiled.error());
  if (std::ranges::find(kinds, apply_to) == kinds.end()) {
    return invalid("apply-to",
                   "expected all, queues, classic_queues, quorum_queues, streams or exchanges");
  }
  if (definition.empty()) return invalid("definition", "expected at least one setting");
  if (const auto bad = check_policy(definition)) return invalid(bad->name, bad->problem);
  for (const amqp::Field field : definition) {
    if (tier == Tier::operator_policy && !is_operator_key(field.name)) {
      return invalid(field.name, "only an ordinary policy can set it");
    }
  }
  return Policy{std::string(name),
                *compiled,
                std::string(apply_to),
                priority,
                std::string(definition.raw()),
                tier};
}

bool Policy::names(const Holder& holder) const {
  const Settings& settings = holder.settings();
  const std::string_view own_type = settings.stream   ? "streams"
                                    : settings.quorum ? "quorum_queues"
                                                      : "classic_queues";
  const bool of_kind = holder.kind() == Kind::exchange
                           ? apply_to == "exchanges"
                           : apply_to == "queues" || apply_to == own_type;
  return (of_kind || apply_to == "all") && !holder.name().empty() &&
         pattern.matches(holder.name(), &holder.store().meter());
}

std::optional<std::string_view> Policy::foreign_key(const Holder& holder) const {
  if (holder.kind() != Kind::queue) return std::nullopt;
  for (const amqp::Field field : amqp::Table(definition)) {
    if (is_for_other_queues(field.name, holder.settings())) return field.name;
  }
  return std::nullopt;
}

bool Policy::has_effect(std::string_view key) const {
  const Kind other = apply_to == "exchanges" ? Kind::queue : Kind::exchange;
  return policy_key_has_effect(key) && (apply_to == "all" || !is_only_for(other, key));
}

bool Policy::has_pattern_of(const Policy& other) const {
  const auto includes = [](std::string_view wide, std::string_view narrow) {
    return wide == "all" || narrow.ends_with(wide) || (wide == "queues" && narrow == "streams");
  };
  return pattern.text() == other.pattern.text() &&
         (includes(apply_to, other.apply_to) || includes(other.apply_to, apply_to));
}

bool Policy::operator==(const Policy& other) const {
  const auto is_in_other = [&](const amqp::Field& field) {
    const auto value = amqp::Table(other.definition).find(field.name);
    return value && value->type == field.value.type && value->raw == field.value.raw;
  };
  // The order of keys says nothing, and an export may change it.
  for (const amqp::Field field : amqp::Table(definition)) {
    if (!is_in_other(field)) return false;
  }
  return tier == other.tier && name == other.name && pattern.text() == other.pattern.text() &&
         apply_to == other.apply_to && priority == other.priority &&
         definition.size() == other.definition.size();
}

}  // namespace waybill::broker
