#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "cluster/options.h"
#include "cluster/record.h"

namespace waybill::cluster {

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

  /// Keeps `presence` in etcd for the length of a lease. Without `announce`, it is taken to be
  /// there already unless the lease has lapsed.
  void renew(const Presence& presence, bool announce);
  void withdraw();

 private:
  class Gateway;

  std::string prefix_;
  std::unique_ptr<Gateway> gateway_;
  std::string lease_;
};

}  // namespace waybill::cluster
