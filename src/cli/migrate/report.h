#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/migrate/progress.h"

namespace waybill::cli {

/// Prints the counts, and on standard error what is left where, and why.
void print_migration(const std::vector<Holding>& remains, CarriedByHolder carried, bool as_json);

/// Tells on standard error how far a run that follows has come: when that changes, and at most
/// every ten seconds.
class StatusLine {
 public:
  void print(const std::vector<Holding>& holdings, std::uint64_t moved);

 private:
  std::string last_;
  std::chrono::steady_clock::time_point next_at_;
};

}  // namespace waybill::cli
