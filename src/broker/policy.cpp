#include "broker/policy.h"

#include <algorithm>
#include <array>

namespace waybill::broker {

Result<Policy> Policy::make(std::string_view name, std::string_view pattern,
                            std::string_view apply_to, std::int64_t priority,
                            amqp::Table definition) {
  constexpr std::array<std::string_view, 6> kinds = {"all",           "queues",    "classic_queues",
                                                     "quorum_queues", "exchanges", "streams"};
  const auto invalid = [name](std::string_view part, std::string_view problem) {
    return fail(ReplyCode::precondition_failed, "invalid '{}' in policy '{}': {}", part, name,
                problem);
  };
  const auto compiled = access::Pattern::compile(pattern);
  if (!compiled) return invalid("pattern", compiled.error());
  if (std::ranges::find(kinds, apply_to) == kinds.end()) {
    return invalid("apply-to", "expected all, queues, classic_queues, quorum_queues or exchanges");
  }
  if (definition.empty()) return invalid("definition", "expected at least one setting");
  if (const auto bad = check_policy(definition)) return invalid(bad->name, bad->problem);
  return Policy{std::string(name), *compiled, std::string(apply_to), priority,
                std::string(definition.raw())};
}

bool Policy::covers(Kind kind, bool quorum, std::string_view object) const {
  const bool of_kind =
      kind == Kind::exchange
          ? apply_to == "exchanges" && !object.empty()
          : apply_to == "queues" || apply_to == (quorum ? "quorum_queues" : "classic_queues");
  return (of_kind || (apply_to == "all" && !object.empty())) && pattern.matches(object);
}

}  // namespace waybill::broker
