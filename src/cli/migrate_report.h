#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/migrate_survey.h"

namespace waybill::cli {

/// What became of one queue's ready messages.
struct Carried {
  std::uint64_t moved = 0;
  std::uint64_t left_to_fire = 0;   ///< They will expire into a dead-letter exchange.
  std::uint64_t ttl_restarted = 0;  ///< The source did not tell how long they had waited.
};

/// Has each queue whose ready messages were to go, even if there were none.
using CarriedByQueue = std::map<std::string, Carried>;

/// Prints the counts, and on standard error what is left where, and why.
void print_migration(const std::vector<Holding>& remains, CarriedByQueue carried, bool as_json);

}  // namespace waybill::cli
