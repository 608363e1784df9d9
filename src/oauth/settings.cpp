#include "oauth/settings.h"

#include <fmt/core.h>

#include "base/tls.h"
#include "oauth/web.h"

namespace waybill::oauth {

Parsed<void> Settings::check() const {
  using Problem = tl::unexpected<std::string>;
  if (issuer.empty() != audience.empty()) {
    return Problem("oauth-issuer and oauth-audience need each other");
  }
  if (issuer.empty() && !(ca_file.empty() && client_id.empty())) {
    return Problem("oauth-ca and oauth-client-id need oauth-issuer");
  }
  if (client_id.empty() && !scopes.empty()) return Problem("oauth-scopes needs oauth-client-id");
  if (!issuer.empty() && !is_trusted_url(issuer, issuer)) {
    return Problem(
        "oauth-issuer must be a URL without a login, and start with https:// unless it is on "
        "loopback");
  }
  if (ca_file.empty()) return {};
  const auto context = tls::client_context({.authorities = ca_file});
  return context ? Parsed<void>() : Problem(fmt::format("oauth-ca: {}", context.error()));
}

}  // namespace waybill::oauth
