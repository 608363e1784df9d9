#pragma once

#include <vector>

#include "cli/migrate/progress.h"

namespace waybill::cli {

/// Prints the counts, and on standard error what is left where, and why.
void print_migration(const std::vector<Holding>& remains, CarriedByHolder carried, bool as_json);

}  // namespace waybill::cli
