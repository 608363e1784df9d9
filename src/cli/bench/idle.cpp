#include <deque>
#include <thread>

#include "cli/bench/loop.h"
#include "cli/bench/scenarios.h"

namespace waybill::bench {

Report idle(const Options& options) {
  const std::stop_token& stop = options.target.stop;
  std::deque<Connection> connections;
  const Time start = Clock::now();
  while (connections.size() < options.count && !stop.stop_requested()) {
    connections.emplace_back(options.target);
  }
  const Time opened = Clock::now();
  while (Clock::now() < opened + options.duration && !stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  // The reply also shows that the broker has kept each connection.
  for (Connection& connection : connections) {
    connection.close();
  }
  Report report;
  report.add("connections", static_cast<double>(connections.size()));
  report.add_rate("rate", connections.size(), opened - start);
  return report;
}

}  // namespace waybill::bench
