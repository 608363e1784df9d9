#pragma once

#include "base/host_port.h"

namespace waybill::net {

/// The two ends of a client's connection.
struct Peer {
  HostPort remote;
  HostPort local;
  bool loopback = false;
  bool tls = false;
};

}  // namespace waybill::net
