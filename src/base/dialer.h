#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/host_port.h"
#include "base/parsed.h"

struct addrinfo;

namespace waybill {

/// Returns once `fd` is ready for the `poll` events, or throws to give up.
using AwaitReady = std::function<void(int fd, short events)>;

/// The addresses of a name, for a library that makes its own connections. Empty if it has none.
[[nodiscard]] std::vector<std::string> numeric_addresses(const std::string& host);

/// Opens TCP connections to the addresses of one name. As in RFC 8305, an address that is silent
/// has only a short head start on the next, so a dead machine does not use up the time-out.
class Dialer {
 public:
  /// Looks the name up. Every address is tried within `timeout`, which `await` has to enforce.
  Dialer(const HostPort& target, std::chrono::milliseconds timeout);

  /// A non-blocking socket to the first address that accepts, or why the last one failed. An
  /// address that has accepted or failed is not tried again.
  [[nodiscard]] Parsed<Descriptor> connect(const AwaitReady& await);

 private:
  std::shared_ptr<addrinfo> resolved_;
  std::list<const addrinfo*> addresses_;
  std::chrono::microseconds head_start_{};
  std::string failure_;
};

}  // namespace waybill
