#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/tls.h"
#include "wire/amqp091/url.h"

namespace waybill::links {

/// Where one end of a link is, and how to get there: a URI with RabbitMQ's query parameters.
struct Address {
  amqp::Url url;
  tls::ClientFiles files;
  bool verifies = true;
  std::string server_name;  ///< What the certificate must have, if not the host.
  std::string mechanism = "PLAIN";
  std::chrono::seconds heartbeat{10};
  std::chrono::milliseconds timeout{10'000};
  std::uint32_t frame_max = 0;  ///< 0 takes the server's.
  std::uint16_t channel_max = 0;
  std::string shown;  ///< Without the login and the query.

  /// Whether it means this broker.
  [[nodiscard]] bool is_local() const { return !url.has_host; }
};

/// A link tries them in turn.
using Addresses = std::vector<Address>;

/// That of an AMQP 1.0 end has other parameters.
enum class Query : bool { checked, ignored };

/// An error quotes no value, since any may be a secret.
[[nodiscard]] Parsed<Address> parse_address(std::string_view uri, Query query);

/// Whether some address of each leads to the same vhost, as far as their text tells.
[[nodiscard]] bool overlap(const Addresses& some, const Addresses& others);

}  // namespace waybill::links
