#pragma once

#include <cjose/cjose.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/parsed.h"
#include "oauth/members.h"

/// Keys and signatures, on cjose. No error holds any part of a token.
namespace waybill::oauth {

/// A JWT that nothing vouches for yet.
class SignedToken {
 public:
  /// Refuses every algorithm but those with public keys: RSA, RSA-PSS and ECDSA.
  [[nodiscard]] static Parsed<SignedToken> parse(std::string_view text);

  /// Empty if it names no key.
  [[nodiscard]] std::string_view key_id() const { return header("kid"); }

 private:
  friend class KeySet;

  [[nodiscard]] std::string_view header(const char* name) const;

  std::shared_ptr<cjose_jws_t> jws_;
};

/// The keys that an issuer signs with.
class KeySet {
 public:
  /// Reads a JWKS, and passes over the keys that are weak, symmetric or for another use.
  [[nodiscard]] static Parsed<KeySet> parse(const json::object& document);

  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] bool has_key_for(const SignedToken& token) const;
  /// Gives the token's claims, if one of the keys has signed them. One thread at a time may call
  /// it.
  [[nodiscard]] Parsed<json::object> verify(const SignedToken& token) const;

 private:
  struct Key {
    std::string id;
    std::string algorithm;  ///< Empty for any that suits its type.
    std::shared_ptr<cjose_jwk_t> jwk;

    [[nodiscard]] bool is_named_by(const SignedToken& token) const {
      return token.key_id().empty() || token.key_id() == id;
    }
  };

  std::vector<Key> keys_;
};

}  // namespace waybill::oauth
