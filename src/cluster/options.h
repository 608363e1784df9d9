#pragma once

#include <string>
#include <vector>

#include "base/host_port.h"

namespace waybill::cluster {

struct EtcdSettings {
  std::vector<std::string> urls;
  std::string cluster;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  std::string user;
  std::string password;
};

struct Options {
  EtcdSettings etcd;
  HostPort peer;
  std::string secret;
  bool peer_tls = true;
  std::size_t min_copies = 2;
  bool replica = false;
};

}  // namespace waybill::cluster
