#include "base/host_port.h"

#include <fmt/core.h>

#include "base/port.h"

namespace waybill {

Parsed<HostPort> parse_host_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) {
    host = host.substr(1, host.size() - 2);
  }
  if (colon == std::string_view::npos || host.empty() ||
      host.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string_view::npos) {
    return tl::unexpected(fmt::format(
        "'{}' is not an address: expected HOST:PORT, such as 127.0.0.1:5672 or [::1]:5672", text));
  }

  const auto port = parse_port(text.substr(colon + 1));
  if (!port) {
    return tl::unexpected(fmt::format("'{}' has no valid port: expected 0 to 65535", text));
  }
  return HostPort{std::string(host), *port};
}

std::string to_string(const HostPort& address) {
  if (address.host.find(':') != std::string::npos) {
    return fmt::format("[{}]:{}", address.host, address.port);
  }
  return fmt::format("{}:{}", address.host, address.port);
}

}  // namespace waybill
