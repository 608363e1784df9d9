#pragma once

#include <string>
#include <string_view>

#include "oauth/issuer.h"

/// The authorization code flow with PKCE, as a public client. The broker talks to the issuer for
/// the browser, so the issuer needs no CORS, and its tokens never reach a page.
namespace waybill::oauth {

/// The browser keeps the two secrets while it visits `url`.
struct SignOn {
  std::string url;
  std::string state;
  std::string verifier;
};

struct Granted {
  access::SharedToken token;
  std::string refresh_token;  ///< Empty if the issuer gave none.
};

[[nodiscard]] Parsed<SignOn> begin_sign_on(const Issuer& issuer, std::string_view redirect_uri);

/// These two wait for the issuer.
[[nodiscard]] Parsed<Granted> redeem(Issuer& issuer, std::string_view code,
                                     std::string_view verifier, std::string_view redirect_uri);
[[nodiscard]] Parsed<Granted> refresh(Issuer& issuer, const std::string& refresh_token);

}  // namespace waybill::oauth
