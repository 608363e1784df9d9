#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "cli/api/api.h"

namespace waybill::cli {

/// What `waybill migrate` has been asked to do.
struct MigrationPlan {
  std::string from;
  std::string to;
  Api source_api;
  std::set<std::string> queues;  ///< Empty for all, and for the delayed exchanges too.
  /// The most messages under way at once: those that are consumed, and those that are handed over.
  std::uint16_t window = 0;
  std::uint16_t handover_window = 0;
  bool follows = false;
  bool as_json = false;
};

/// Carries it out, prints the report, and returns the exit status.
[[nodiscard]] int migrate(const MigrationPlan& plan);

}  // namespace waybill::cli
