#include "access/password.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "base/check.h"

namespace waybill::access {
namespace {

constexpr std::uint64_t kScryptRounds = 1U << 15U;
constexpr std::uint64_t kScryptBlock = 8;
constexpr std::uint64_t kScryptMemoryMax = 64U << 20U;
constexpr std::size_t kKnownPasswordsMax = 100'000;

struct Scheme {
  std::string_view name;
  std::size_t salt_bytes;
  std::size_t digest_bytes;
  const EVP_MD* (*quick_digest)();  ///< Null for scrypt.
};

constexpr std::array<Scheme, 4> kSchemes{{
    {kScryptAlgorithm, 16, 32, nullptr},
    {kSha256Algorithm, 4, 32, EVP_sha256},
    {"rabbit_password_hashing_sha512", 4, 64, EVP_sha512},
    {kMd5Algorithm, 4, 16, EVP_md5},
}};

const Scheme* scheme_named(std::string_view name) {
  const auto* found = std::ranges::find(kSchemes, name, &Scheme::name);
  return found != kSchemes.end() ? found : nullptr;
}

unsigned char* octets(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string salted_hash(const Scheme& scheme, std::string salt, std::string_view password) {
  std::string digest(scheme.digest_bytes, '\0');
  if (scheme.quick_digest != nullptr) {
    const std::string input = salt + std::string(password);
    const int done = EVP_Digest(input.data(), input.size(), octets(digest), nullptr,
                                scheme.quick_digest(), nullptr);
    return done == 1 ? salt + digest : "";
  }
  const int done =
      EVP_PBE_scrypt(password.data(), password.size(), octets(salt), salt.size(), kScryptRounds,
                     kScryptBlock, 1, kScryptMemoryMax, octets(digest), digest.size());
  check(done == 1, "scrypt has its memory");
  return salt + digest;
}

PasswordHash fresh_hash(std::string_view algorithm, std::string_view password) {
  const Scheme& scheme = *scheme_named(algorithm);
  return {std::string(algorithm), salted_hash(scheme, random_bytes(scheme.salt_bytes), password)};
}

bool is_password_of(const PasswordHash& hash, std::string_view password) {
  const Scheme* scheme = scheme_named(hash.algorithm);
  if (scheme == nullptr || hash.bytes.empty()) {
    return false;
  }
  return same_secret(salted_hash(*scheme, hash.bytes.substr(0, scheme->salt_bytes), password),
                     hash.bytes);
}

}  // namespace

PasswordHash hash_password(std::string_view password) {
  return fresh_hash(kScryptAlgorithm, password);
}

PasswordHash guest_password_hash() { return fresh_hash(kSha256Algorithm, "guest"); }

Parsed<PasswordHash> import_hash(std::string_view algorithm, std::string bytes) {
  const Scheme* scheme = scheme_named(algorithm);
  if (scheme == nullptr) {
    return tl::unexpected(fmt::format(
        "unknown hashing_algorithm '{}'; use {} or rabbit_password_hashing_sha256, _sha512 or _md5",
        algorithm, kScryptAlgorithm));
  }
  if (!bytes.empty() && bytes.size() != scheme->salt_bytes + scheme->digest_bytes) {
    return tl::unexpected(fmt::format("password_hash has the wrong length for {}", algorithm));
  }
  return PasswordHash{std::string(algorithm), std::move(bytes)};
}

std::optional<bool> PasswordChecker::check_quickly(const PasswordHash& hash,
                                                   std::string_view password) {
  if (hash.algorithm != kScryptAlgorithm || hash.bytes.empty()) {
    return is_password_of(hash, password);
  }
  const std::string wanted = token(hash, password);
  const std::lock_guard lock(known_mutex_);
  return known_.contains(wanted) ? std::optional(true) : std::nullopt;
}

bool PasswordChecker::check(const PasswordHash& hash, std::string_view password) {
  if (const auto answer = check_quickly(hash, password)) {
    return *answer;
  }
  const std::lock_guard turn(slow_mutex_);
  if (!check_quickly(hash, password).has_value() && !is_password_of(hash, password)) {
    return false;
  }
  const std::lock_guard lock(known_mutex_);
  if (known_.size() >= kKnownPasswordsMax) {
    known_.clear();
  }
  known_.insert(token(hash, password));
  return true;
}

std::string PasswordChecker::token(const PasswordHash& hash, std::string_view password) const {
  return keyed_digest(key_, hash.bytes + std::string(password));
}

}  // namespace waybill::access
