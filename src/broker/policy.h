#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "access/pattern.h"
#include "broker/settings.h"
#include "wire/amqp091/table.h"

namespace waybill::broker {

/// Settings for the queues or exchanges whose names match. Of several, the highest priority wins.
struct Policy {
  std::string name;
  access::Pattern pattern;
  std::string apply_to;
  std::int64_t priority = 0;
  std::string definition;  ///< A field table.
  Tier tier = Tier::policy;

  /// Checks every part. `apply_to` is "all", "queues", "classic_queues", "quorum_queues",
  /// "exchanges" or "streams".
  [[nodiscard]] static Result<Policy> make(std::string_view name, std::string_view pattern,
                                           std::string_view apply_to, std::int64_t priority,
                                           amqp::Table definition, Tier tier = Tier::policy);

  /// By its pattern and `apply_to`.
  [[nodiscard]] bool names(const Holder& holder) const;

  /// A key of it that is for another type of queue, and so makes this one pass it over.
  [[nodiscard]] std::optional<std::string_view> foreign_key(const Holder& holder) const;

  [[nodiscard]] bool covers(const Holder& holder) const {
    return names(holder) && !foreign_key(holder);
  }

  /// Whether that key of it does something to the kind of object that it applies to.
  [[nodiscard]] bool has_effect(std::string_view key) const;

  /// Whether the two have one pattern, for some kind of object that both apply to.
  [[nodiscard]] bool has_pattern_of(const Policy& other) const;

  /// Of two with one priority, the first by name wins.
  [[nodiscard]] bool beats(const Policy* other) const {
    return other == nullptr || std::tie(priority, other->name) > std::tie(other->priority, name);
  }

  [[nodiscard]] bool operator==(const Policy& other) const;
};

/// Empty if there is no policy.
[[nodiscard]] inline amqp::Table definition_of(const Policy* policy) {
  return policy != nullptr ? amqp::Table(policy->definition) : amqp::Table();
}

}  // namespace waybill::broker
