#include "cli/bench/scenarios.h"
#include "cli/bench/steps.h"

namespace waybill::bench {

Report fill(const Options& options) {
  Topology topology(options);
  Report report;
  publish_in_slices(options, declare_path(topology, options.via), report);
  return report;
}

Report drain(const Options& options) {
  Topology topology(options);
  const std::string queue = declare_path(topology, options.via).queue;
  Ledger ledger(1);
  ledger.order_by_key(options.keys);
  ledger.published = ledger.streams.front().published = options.count;
  const Time start = consume_missing(options, queue, ledger);

  Report report;
  report.add("delivered", static_cast<double>(ledger.received));
  report.add_rate("rate", ledger.received, ledger.last_arrival - start);
  report.add_faults(ledger, options.via != "group" || options.keys != 0);
  return report;
}

}  // namespace waybill::bench
