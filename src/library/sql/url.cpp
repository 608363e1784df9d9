#include "library/sql/url.h"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "base/port.h"
#include "waybill/sql.h"

namespace waybill::sql {

void refuse_malformed_url() {
  throw Error(Error::Kind::refused,
              "the URL is malformed: write scheme://user:password@host:port/database, with special "
              "characters percent-encoded");
}

void refuse_spilled_password(std::string_view url) {
  const std::string_view rest = url.substr(url.find("://") + 3);
  const std::size_t at = rest.rfind('@');
  if (at != std::string_view::npos && rest.find_first_of("@/?#") != at) {
    refuse_malformed_url();
  }
}

ServerUrl parse_server_url(std::string_view url, std::uint16_t default_port) {
  refuse_spilled_password(url);
  const auto parsed = boost::urls::parse_uri(url);
  if (!parsed || (parsed->has_port() && parse_port(parsed->port()).value_or(0) == 0)) {
    refuse_malformed_url();
  }
  const std::string host = parsed->host_address();
  const std::string path = parsed->path();
  ServerUrl parts{.user = parsed->user(),
                  .password = parsed->password(),
                  .host = host.empty() ? "localhost" : host,
                  .port = parsed->has_port() ? parsed->port_number() : default_port,
                  .path = path.empty() ? "" : path.substr(1)};
  for (const auto& param : parsed->params()) {
    if (!parts.params.emplace(param.key, param.value).second) {
      throw Error(Error::Kind::refused, "the URL gives one of its parameters twice");
    }
  }
  return parts;
}

}  // namespace waybill::sql
