#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "broker/broker.h"
#include "sim/sim_transport.h"

namespace waybill::cluster {

/// An application that publishes its recurring messages at every start. Nothing consumes their
/// runs, so at the end their queues show whether each has happened exactly once.
class RecurringJobs {
 public:
  RecurringJobs();
  RecurringJobs(const RecurringJobs&) = delete;
  RecurringJobs& operator=(const RecurringJobs&) = delete;
  ~RecurringJobs();

  /// For each broker that starts, once the delayed exchange is declared.
  void on_start(broker::Broker& broker);
  /// In place of the instance before.
  void start_instance(std::shared_ptr<sim::SimTransport> transport);
  void read(WallTime now);

  /// For the end, on the leader. The first call throws if a run is doubled, shifted, or missing
  /// though a broker ran at its time.
  void check_and_remove(broker::Vhost& vhost);

 private:
  class Instance;

  void check(const std::vector<WallTime>& runs, Duration period) const;

  std::unique_ptr<Instance> instance_;
  std::vector<WallTime> starts_;
  std::optional<WallTime> confirmed_at_;  ///< When all were first confirmed.
  bool checked_ = false;
};

}  // namespace waybill::cluster
