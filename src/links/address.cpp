#include "links/address.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

#include "wire/amqp091/frame.h"

namespace waybill::links {
namespace {

template <typename T>
bool read_digits(std::string_view text, std::uint32_t least, std::uint32_t most, T& into) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  into = T(number);
  return error == std::errc{} && end == text.end() && number >= least && number <= most;
}

bool read_nonempty(std::string_view text, std::string& into) { return !(into = text).empty(); }

struct QueryRule {
  std::string_view name;
  std::string_view expected;
  bool (*read)(std::string_view, Address&);
};

// clang-format off
constexpr std::array kQueryRules = {
  QueryRule{"heartbeat", "seconds, from 0 to 65535",
            [](auto v, auto& a) { return read_digits(v, 0, UINT16_MAX, a.heartbeat); }},
  QueryRule{"connection_timeout", "milliseconds, from 1 to 600000",
            [](auto v, auto& a) { return read_digits(v, 1, 600'000, a.timeout); }},
  QueryRule{"channel_max", "0, or from 2 to 65535",
            [](auto v, auto& a) { return read_digits(v, 0, UINT16_MAX, a.channel_max) && a.channel_max != 1; }},
  QueryRule{"frame_max", "0, or 4096 or more",
            [](auto v, auto& a) { return v == "0" || read_digits(v, amqp::kFrameMaxMin, UINT32_MAX, a.frame_max); }},
  QueryRule{"auth_mechanism", "plain, amqplain or external",
            [](auto v, auto& a) {
              a.mechanism = v;
              for (char& letter : a.mechanism) letter = static_cast<char>(std::toupper(letter & 0x7F));
              return a.mechanism == "PLAIN" || a.mechanism == "AMQPLAIN" || a.mechanism == "EXTERNAL";
            }},
  QueryRule{"cacertfile", "a path", [](auto v, auto& a) { return read_nonempty(v, a.files.authorities); }},
  QueryRule{"certfile", "a path", [](auto v, auto& a) { return read_nonempty(v, a.files.certificate); }},
  QueryRule{"keyfile", "a path", [](auto v, auto& a) { return read_nonempty(v, a.files.key); }},
  QueryRule{"verify", "verify_peer or verify_none",
            [](auto v, auto& a) { return (a.verifies = v != "verify_none") == (v == "verify_peer"); }},
  QueryRule{"server_name_indication", "a host name",
            [](auto v, auto& a) { return v != "disable" && read_nonempty(v, a.server_name); }},
  // RabbitMQ's guides have it in their examples. A server without a certificate always fails.
  QueryRule{"fail_if_no_peer_cert", "true or false",
            [](auto v, auto&) { return v == "true" || v == "false"; }},
};
// clang-format on

/// Requires a valid URL, in which the last '@' before the path ends the login.
std::string without_secrets(std::string_view uri) {
  uri = uri.substr(0, uri.find('?'));
  const std::size_t start = uri.find("//") + 2;
  const std::size_t at = uri.substr(0, uri.find('/', start)).rfind('@');
  return std::string(uri.substr(0, start)).append(uri.substr(at == uri.npos ? start : at + 1));
}

}  // namespace

Parsed<Address> parse_address(std::string_view uri, Query query) {
  auto url = amqp::parse_url(uri);
  if (!url) return tl::unexpected(url.error());
  Address address{.url = std::move(*url), .shown = without_secrets(uri)};
  if (address.is_local() && address.shown.find("//:") != std::string::npos) {
    return tl::unexpected<std::string>("a URI with a port needs a host");
  }
  if (query == Query::ignored) return address;
  for (const auto& [name, value] : address.url.query) {
    const auto* rule = std::ranges::find(kQueryRules, name, &QueryRule::name);
    if (rule == kQueryRules.end()) {
      return tl::unexpected(fmt::format("the URI's parameter '{}' is not supported", name));
    }
    if (!rule->read(value, address)) {
      return tl::unexpected(
          fmt::format("invalid parameter '{}' in the URI: expected {}", name, rule->expected));
    }
  }
  const tls::ClientFiles& files = address.files;
  if (!address.url.tls && !(files.authorities + files.certificate + files.key).empty()) {
    return tl::unexpected<std::string>("a URI with TLS files must start with amqps://");
  }
  if (!files.key.empty() && files.certificate.empty()) {
    return tl::unexpected<std::string>("the URI's 'keyfile' needs a 'certfile'");
  }
  return address;
}

bool overlap(const Addresses& some, const Addresses& others) {
  const auto place = [](const Address& address) {
    return std::tie(address.url.has_host, address.url.host, address.url.vhost);
  };
  // TLS has a port of its own, so only two URIs of one scheme can be told apart by theirs.
  const auto are_same = [&](const Address& one, const Address& other) {
    return place(one) == place(other) &&
           (one.url.port == other.url.port || one.url.tls != other.url.tls);
  };
  return std::ranges::find_first_of(some, others, are_same) != some.end();
}

}  // namespace waybill::links
