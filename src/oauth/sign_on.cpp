#include "oauth/sign_on.h"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "access/secrets.h"
#include "base/base64.h"
#include "oauth/web.h"

namespace waybill::oauth {
namespace {

constexpr std::size_t kSecretBytes = 32;

using Form = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string form_of(const Settings& settings, Form fields) {
  const auto encoded = [](std::string_view text) {
    return boost::urls::encode(text, boost::urls::unreserved_chars);
  };
  std::string form = "client_id=" + encoded(settings.client_id);
  for (const auto& [name, value] : fields) form += fmt::format("&{}={}", name, encoded(value));
  return form;
}

std::string challenge_of(std::string_view verifier) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(verifier.data()), verifier.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return to_base64_url(digest);
}

Parsed<Granted> ask_for_token(Issuer& issuer, Form fields) {
  const Settings& settings = issuer.settings();
  const auto answer = ask(settings, issuer.endpoints().token, {}, form_of(settings, fields));
  if (!answer) return tl::unexpected(answer.error());
  return issuer.check(std::string(text_of(*answer, "access_token")))
      .map([&](const access::SharedToken& token) {
        return Granted{token, std::string(text_of(*answer, "refresh_token"))};
      });
}

}  // namespace

Parsed<SignOn> begin_sign_on(const Issuer& issuer, std::string_view redirect_uri) {
  const Settings& settings = issuer.settings();
  SignOn sign_on{issuer.endpoints().authorization,
                 to_base64_url(access::random_bytes(kSecretBytes)),
                 to_base64_url(access::random_bytes(kSecretBytes))};
  if (!is_trusted_url(sign_on.url, settings.issuer)) {
    return tl::unexpected<std::string>(
        "the issuer has not been reached, or names no authorization_endpoint with https://");
  }
  const std::string scope = settings.scopes.empty() ? "openid" : "openid " + settings.scopes;
  sign_on.url += sign_on.url.find('?') == std::string::npos ? '?' : '&';
  sign_on.url += form_of(settings, {{"response_type", "code"},
                                    {"redirect_uri", redirect_uri},
                                    {"scope", scope},
                                    {"audience", settings.audience},
                                    {"state", sign_on.state},
                                    {"code_challenge", challenge_of(sign_on.verifier)},
                                    {"code_challenge_method", "S256"}});
  return sign_on;
}

Parsed<Granted> redeem(Issuer& issuer, std::string_view code, std::string_view verifier,
                       std::string_view redirect_uri) {
  return ask_for_token(issuer, {{"grant_type", "authorization_code"},
                                {"code", code},
                                {"code_verifier", verifier},
                                {"redirect_uri", redirect_uri}});
}

Parsed<Granted> refresh(Issuer& issuer, const std::string& refresh_token) {
  return ask_for_token(issuer, {{"grant_type", "refresh_token"}, {"refresh_token", refresh_token}})
      .map([&](Granted granted) {
        if (granted.refresh_token.empty()) granted.refresh_token = refresh_token;
        return granted;
      });
}

}  // namespace waybill::oauth
