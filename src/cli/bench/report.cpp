#include "cli/bench/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/bench/producer.h"

namespace waybill::bench {

void Report::add_rate(std::string name, std::uint64_t count, Duration elapsed) {
  const double seconds = std::chrono::duration<double>(elapsed).count();
  add(std::move(name), seconds > 0 ? std::round(static_cast<double>(count) / seconds) : 0);
}

void Report::add_percentiles(std::string_view name, std::vector<Duration> samples) {
  if (samples.empty()) {
    return;
  }
  std::ranges::sort(samples);
  for (const auto& [label, percent] : {std::pair{"p50", 50U}, {"p99", 99U}, {"max", 100U}}) {
    const Duration sample = samples[(samples.size() * percent + 99) / 100 - 1];
    add(fmt::format("{}_{}_ms", name, label),
        std::chrono::duration<double, std::milli>(sample).count());
  }
}

void Report::add_fault(const std::string& name, std::uint64_t count) {
  for (auto& [known, total] : faults_) {
    if (known == name) {
      total += count;
      return;
    }
  }
  faults_.emplace_back(name, count);
}

void Report::add_faults(const Publisher& producer) {
  add_fault("unconfirmed", producer.unconfirmed());
  add_fault("nacked", producer.confirms().nacked);
}

void Report::add_faults(const Ledger& ledger, bool order_is_promised) {
  add_fault("lost", ledger.missing());
  add_fault("duplicated", ledger.duplicated);
  add_fault("corrupt", ledger.corrupt);
  if (order_is_promised) {
    add_fault("out_of_order", ledger.out_of_order);
  }
}

}  // namespace waybill::bench
