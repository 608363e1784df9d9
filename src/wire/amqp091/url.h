#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/parsed.h"

namespace waybill::amqp {

/// amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/VHOST][?NAME=VALUE&...], percent-decoded.
struct Url {
  bool tls = false;
  std::string user = "guest";
  std::string password = "guest";
  std::string host = "localhost";  ///< IPv6 without its brackets.
  bool has_host = true;
  std::uint16_t port = 5672;
  std::string vhost = "/";
  std::vector<std::pair<std::string, std::string>> query;

  /// For logs and errors: without the password and the query.
  [[nodiscard]] std::string redacted() const;
};

/// An empty path and a lone "/" both mean the vhost "/". An error quotes no part of `text`, since
/// any part of a malformed URL may be the password.
[[nodiscard]] Parsed<Url> parse_url(std::string_view text);

}  // namespace waybill::amqp
