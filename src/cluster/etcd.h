#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "cluster/options.h"
#include "cluster/record.h"

namespace waybill::cluster {

class EtcdGateway;

/// One line that names the cause. Whether a change was made is not known.
class EtcdError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One cluster's keys in etcd, through its JSON gateway. Each call blocks, tries the members in
/// turn, and throws EtcdError if none does it. One thread at a time may use it.
class Etcd {
 public:
  explicit Etcd(EtcdSettings settings);
  Etcd(const Etcd&) = delete;
  Etcd& operator=(const Etcd&) = delete;
  ~Etcd();

  [[nodiscard]] View read();

  /// Puts `record` in place if the last change was at `revision`, which is 0 if there is none yet.
  /// Returns what there is afterwards.
  [[nodiscard]] View replace(std::int64_t revision, const Record& record);

  /// Throws if etcd would refuse a change, as it does when it is out of space. Changes nothing.
  void check_writable();

  /// Keeps `presence` in etcd for the length of a lease. Without `announce`, it is taken to be
  /// there already unless the lease has lapsed.
  void renew(const Presence& presence, bool announce);
  void withdraw();

 private:
  std::string prefix_;
  std::unique_ptr<EtcdGateway> gateway_;
  std::string lease_;
};

}  // namespace waybill::cluster
