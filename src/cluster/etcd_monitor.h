#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cluster/options.h"

namespace waybill::cluster {

/// Checks, on a thread of its own, that etcd takes changes. A calm cluster only reads and renews
/// leases, which a full etcd still allows, so it would otherwise find out when a node fails.
class EtcdMonitor {
 public:
  explicit EtcdMonitor(const EtcdSettings& settings);

  /// Each check costs etcd a sync, so only a leader has them made.
  void set_active(bool active);

  /// Why etcd takes no change, or empty text if it does. Nothing if there is no new result.
  [[nodiscard]] std::optional<std::string> take_result();

 private:
  void run(const std::stop_token& stop, const EtcdSettings& settings);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool active_ = false;
  std::optional<std::string> result_;
  std::jthread thread_;
};

}  // namespace waybill::cluster
