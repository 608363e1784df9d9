#include "admin/origin.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/url/authority_view.hpp>

#include "admin/refusal.h"

namespace waybill::admin {
namespace {

/// The name in "NAME:PORT". Empty for an address or localhost, which no stranger can own.
std::string ownable_name(std::string_view authority) {
  const auto parsed = boost::urls::parse_authority(authority);
  if (!parsed || parsed->has_userinfo()) {
    return std::string(authority);
  }
  const bool is_name = parsed->host_type() == boost::urls::host_type::name;
  return is_name && !boost::iequals(parsed->host(), "localhost") ? parsed->host() : "";
}

bool is_listed(std::string_view name, const std::vector<std::string>& hosts) {
  return !name.empty() &&
         std::ranges::any_of(hosts, [&](const auto& host) { return boost::iequals(host, name); });
}

}  // namespace

void check_host(const http::Request& request, const std::vector<std::string>& hosts) {
  const std::string name = ownable_name(request.header("host").value_or(""));
  const bool any_will_do = hosts.empty() && (request.over_tls || !request.from_loopback);
  if (!name.empty() && !any_will_do && !is_listed(name, hosts)) {
    throw Refusal(403, "forbidden",
                  fmt::format("the host name '{}' is not in the setting http-hosts", name));
  }
}

void check_origin(const http::Request& request, const std::vector<std::string>& hosts) {
  const std::string_view site = request.header("sec-fetch-site").value_or("none");
  bool allowed = site == "none" || site == "same-origin";
  if (const auto origin = request.header("origin"); origin && allowed) {
    const std::size_t scheme_end = origin->find("://");
    const std::string_view authority =
        scheme_end != std::string_view::npos ? origin->substr(scheme_end + 3) : "";
    // A proxy may have rewritten the Host header, so a listed name will do too.
    allowed = authority == request.header("host") || is_listed(ownable_name(authority), hosts);
  }
  if (!allowed) {
    throw Refusal(403, "forbidden", "requests from other web sites are refused");
  }
}

bool is_local(const http::Request& request) {
  return request.from_loopback && !request.header("forwarded") &&
         !request.header("x-forwarded-for") &&
         (request.over_tls || ownable_name(request.header("host").value_or("")).empty());
}

}  // namespace waybill::admin
