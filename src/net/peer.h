#pragma once

#include <optional>
#include <string>

#include "base/host_port.h"

namespace waybill::net {

/// The two ends of a client's connection.
struct Peer {
  HostPort remote;
  HostPort local;
  bool loopback = false;
  bool tls = false;
  /// The user that its verified certificate names, if `tls-login-from` is on and it has shown one.
  /// It is "" for a certificate without that kind of name.
  std::optional<std::string> certified_name;
  /// Set for a part of this process, which publishes under that name and needs no login.
  std::string own_publisher;
};

}  // namespace waybill::net
