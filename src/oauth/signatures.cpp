#include "oauth/signatures.h"

#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace waybill::oauth {
namespace {

using BadToken = tl::unexpected<std::string>;

constexpr std::size_t kRsaBitsMin = 2048;
constexpr std::array<std::string_view, 9> kAlgorithms{"RS256", "RS384", "RS512", "PS256", "PS384",
                                                      "PS512", "ES256", "ES384", "ES512"};

/// Null unless it is fit to verify with.
std::shared_ptr<cjose_jwk_t> import_key(const json::object& key) {
  const std::string_view type = text_of(key, "kty");
  const std::string_view use = text_of(key, "use");
  if ((type != "RSA" && type != "EC") || (!use.empty() && use != "sig")) return nullptr;
  const std::string text = serialize(key);
  cjose_jwk_t* imported = cjose_jwk_import(text.data(), text.size(), nullptr);
  if (imported == nullptr) return nullptr;
  std::shared_ptr<cjose_jwk_t> jwk(imported, cjose_jwk_release);
  return type == "RSA" && cjose_jwk_get_keysize(imported, nullptr) < kRsaBitsMin ? nullptr : jwk;
}

}  // namespace

Parsed<SignedToken> SignedToken::parse(std::string_view text) {
  const auto unsupported = BadToken("the token is malformed, or not signed with RSA or ECDSA");
  cjose_jws_t* imported = cjose_jws_import(text.data(), text.size(), nullptr);
  if (imported == nullptr) return unsupported;
  SignedToken token;
  token.jws_.reset(imported, cjose_jws_release);
  if (std::ranges::count(kAlgorithms, token.header("alg")) == 0) return unsupported;
  const std::unique_ptr<char, cjose_dealloc_fn_t> critical(
      cjose_header_get_raw(cjose_jws_get_protected(imported), "crit", nullptr),
      cjose_get_dealloc());
  if (critical) return BadToken("the token needs an extension, in 'crit', that is not supported");
  return token;
}

std::string_view SignedToken::header(const char* name) const {
  const char* value = cjose_header_get(cjose_jws_get_protected(jws_.get()), name, nullptr);
  return value != nullptr ? value : "";
}

Parsed<KeySet> KeySet::parse(const json::object& document) {
  const json::value* listed = document.if_contains("keys");
  if (listed == nullptr || !listed->is_array()) {
    return tl::unexpected<std::string>("its JWKS has no list 'keys'");
  }
  KeySet set;
  for (const json::value& item : listed->get_array()) {
    const json::object* key = item.if_object();
    if (auto jwk = key != nullptr ? import_key(*key) : nullptr) {
      set.keys_.push_back(
          {std::string(text_of(*key, "kid")), std::string(text_of(*key, "alg")), std::move(jwk)});
    }
  }
  return set;
}

bool KeySet::has_key_for(const SignedToken& token) const {
  return std::ranges::any_of(keys_, [&](const Key& key) { return key.is_named_by(token); });
}

Parsed<json::object> KeySet::verify(const SignedToken& token) const {
  if (!has_key_for(token)) return BadToken("the token's key is not among the issuer's");
  const bool is_signed = std::ranges::any_of(keys_, [&](const Key& key) {
    return key.is_named_by(token) &&
           (key.algorithm.empty() || key.algorithm == token.header("alg")) &&
           cjose_jws_verify(token.jws_.get(), key.jwk.get(), nullptr);
  });
  ERR_clear_error();
  std::uint8_t* payload = nullptr;
  std::size_t size = 0;
  if (!is_signed || !cjose_jws_get_plaintext(token.jws_.get(), &payload, &size, nullptr)) {
    return BadToken("the token's signature is wrong");
  }
  json::error_code ignored;
  json::value claims = json::parse({reinterpret_cast<const char*>(payload), size}, ignored);
  if (!claims.is_object()) return BadToken("the token's claims are not a JSON object");
  return std::move(claims.get_object());
}

}  // namespace waybill::oauth
