#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "access/pattern.h"
#include "amqp/table.h"
#include "broker/settings.h"

namespace waybill::broker {

/// Settings for the queues or exchanges whose names match. Of several, the highest priority wins.
struct Policy {
  std::string name;
  access::Pattern pattern;
  std::string apply_to;
  std::int64_t priority = 0;
  std::string definition;  ///< A field table.

  /// Checks every part. `apply_to` is "all", "queues", "classic_queues", "quorum_queues",
  /// "exchanges" or "streams".
  [[nodiscard]] static Result<Policy> make(std::string_view name, std::string_view pattern,
                                           std::string_view apply_to, std::int64_t priority,
                                           amqp::Table definition);

  [[nodiscard]] bool covers(Kind kind, bool quorum, std::string_view object) const;
};

}  // namespace waybill::broker
