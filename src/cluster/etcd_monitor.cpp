#include "cluster/etcd_monitor.h"

#include <utility>

#include "cluster/etcd.h"
#include "cluster/timing.h"

namespace waybill::cluster {
namespace {

std::string write_error(Etcd& etcd) {
  try {
    etcd.check_writable();
    return {};
  } catch (const EtcdError& error) {
    return error.what();
  }
}

}  // namespace

EtcdMonitor::EtcdMonitor(const EtcdSettings& settings)
    : thread_([this, settings](const std::stop_token& stop) { run(stop, settings); }) {}

void EtcdMonitor::set_active(bool active) {
  const std::lock_guard lock(mutex_);
  active_ = active;
  changed_.notify_all();
}

std::optional<std::string> EtcdMonitor::take_result() {
  const std::lock_guard lock(mutex_);
  return std::exchange(result_, std::nullopt);
}

void EtcdMonitor::run(const std::stop_token& stop, const EtcdSettings& settings) {
  Etcd etcd(settings);
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return active_; }) && !stop.stop_requested()) {
    lock.unlock();
    std::string error = write_error(etcd);
    // One slow sync in etcd is no fault.
    if (!error.empty() && !stop.stop_requested()) error = write_error(etcd);
    lock.lock();
    result_ = std::move(error);
    changed_.wait_for(lock, stop, kWriteCheckEvery, [this] { return !active_; });
  }
}

}  // namespace waybill::cluster
