#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/types.h"

namespace waybill::broker {

/// A fault in the way that a queue's dead letters would take.
struct DeadEnd {
  enum class Cause : std::uint8_t { no_exchange, no_binding, no_route, itself };

  Cause cause{};
  std::string key;  ///< For `no_route`: a routing key, or a topic pattern.
};

constexpr std::string_view name_of(DeadEnd::Cause cause) {
  constexpr std::string_view kNames[] = {"no_exchange", "no_binding", "no_route", "itself"};
  return kNames[static_cast<std::size_t>(cause)];
}

/// Works it out from definitions, before any message dies. It finds nothing where the outcome
/// depends on the message, or where telling would take over a millisecond.
[[nodiscard]] std::optional<DeadEnd> find_dead_end(const Queue& queue);

}  // namespace waybill::broker
