#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/parsed.h"

namespace waybill {

struct HostPort {
  std::string host;  ///< A name or an address; IPv6 without its brackets.
  std::uint16_t port = 0;

  bool operator==(const HostPort&) const = default;
};

/// Reads "HOST:PORT" or "[IPV6]:PORT". Port 0 is allowed: a listener then takes any free one.
[[nodiscard]] Parsed<HostPort> parse_host_port(std::string_view text);

[[nodiscard]] std::string to_string(const HostPort& address);

}  // namespace waybill
