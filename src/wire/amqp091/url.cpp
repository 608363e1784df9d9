#include "wire/amqp091/url.h"

#include <fmt/core.h>

#include <boost/url/grammar/ci_string.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "base/host_port.h"
#include "base/port.h"
#include "wire/amqp091/wire.h"

namespace waybill::amqp {
namespace {

constexpr std::uint16_t kTlsPort = 5671;

tl::unexpected<std::string> bad_url(std::string_view reason) {
  return tl::unexpected(fmt::format("invalid broker URL: {}", reason));
}

}  // namespace

std::string Url::redacted() const {
  return fmt::format("{}://{}@{}/{}", tls ? "amqps" : "amqp", user, to_string(HostPort{host, port}),
                     vhost == "/" ? "" : vhost);
}

Parsed<Url> parse_url(std::string_view text) {
  const auto parts = boost::urls::parse_uri(text);
  // An '@' after the host means that a '/', '?' or '#' in the password ended the host too soon.
  if (!parts || !parts->has_authority() || parts->has_fragment() ||
      (!parts->has_userinfo() && text.find('@') != std::string_view::npos)) {
    return bad_url(
        "expected amqp://USER:PASSWORD@HOST:PORT/VHOST, with special characters percent-encoded");
  }

  Url url;
  url.tls = boost::urls::grammar::ci_is_equal(parts->scheme(), "amqps");
  if (!url.tls && !boost::urls::grammar::ci_is_equal(parts->scheme(), "amqp")) {
    return bad_url("it must start with amqp:// or amqps://");
  }
  if (parts->has_userinfo()) {
    url.user = parts->user();
    url.password = parts->password();
  }
  url.has_host = !parts->encoded_host().empty();
  if (url.has_host) {
    url.host = parts->host_address();
  }
  if (!parts->port().empty()) {
    url.port = parse_port(parts->port()).value_or(0);
  } else if (url.tls) {
    url.port = kTlsPort;
  }
  if (url.port == 0) {
    return bad_url("the port must be from 1 to 65535");
  }
  if (const std::string path = parts->path(); path.size() > 1) {
    url.vhost = path.substr(1);
  }
  if (url.vhost.size() > kShortStringMax) {
    return bad_url("the vhost is longer than 255 bytes");
  }
  for (const auto& parameter : parts->params()) {
    url.query.emplace_back(parameter.key, parameter.value);
  }
  return url;
}

}  // namespace waybill::amqp
