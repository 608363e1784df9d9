#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill::bench {

class Ledger;
class Publisher;

/// The named figures of one run, in the order in which they are shown.
class Report {
 public:
  using Duration = std::chrono::nanoseconds;

  void add(std::string name, double value) { figures_.emplace_back(std::move(name), value); }
  void add_rate(std::string name, std::uint64_t count, Duration elapsed);
  /// Adds NAME_p50_ms, NAME_p99_ms and NAME_max_ms, if there are samples.
  void add_percentiles(std::string_view name, std::vector<Duration> samples);

  /// Adds to a count that must be zero.
  void add_fault(const std::string& name, std::uint64_t count);
  void add_faults(const Publisher& producer);
  void add_faults(const Ledger& ledger, bool order_is_promised);

  [[nodiscard]] const auto& figures() const { return figures_; }
  [[nodiscard]] const auto& faults() const { return faults_; }

 private:
  std::vector<std::pair<std::string, double>> figures_;
  std::vector<std::pair<std::string, std::uint64_t>> faults_;
};

}  // namespace waybill::bench
