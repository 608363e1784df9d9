#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "access/secrets.h"
#include "base/parsed.h"

namespace waybill::access {

inline constexpr std::string_view kScryptAlgorithm = "waybill_password_hashing_scrypt";
inline constexpr std::string_view kSha256Algorithm = "rabbit_password_hashing_sha256";
inline constexpr std::string_view kMd5Algorithm = "rabbit_password_hashing_md5";

struct PasswordHash {
  std::string algorithm{kScryptAlgorithm};  ///< As a definitions file names it.
  std::string bytes;  ///< The salt, then the digest. If empty, no password is right.

  bool operator==(const PasswordHash&) const = default;
};

/// Salted scrypt. Takes about a tenth of a second, so never call it on the event loop.
[[nodiscard]] PasswordHash hash_password(std::string_view password);

/// The hash of "guest". Everyone knows that password, so it gets a quick hash.
[[nodiscard]] PasswordHash guest_password_hash();

/// Accepts a hash made elsewhere: Waybill's, or RabbitMQ's SHA-256, SHA-512 or MD5.
[[nodiscard]] Parsed<PasswordHash> import_hash(std::string_view algorithm, std::string bytes);

/// Checks passwords, and remembers the right ones (by a keyed digest, in memory) so that only a
/// user's first login is slow. Safe to use from any thread.
class PasswordChecker {
 public:
  /// The answer if it takes only microseconds. Otherwise call `check` off the event loop.
  [[nodiscard]] std::optional<bool> check_quickly(const PasswordHash& hash,
                                                  std::string_view password);

  /// May be as slow as `hash_password`. Slow checks run one at a time, so a flood of wrong
  /// passwords costs one core at most, and a crowd with one right password pays once.
  [[nodiscard]] bool check(const PasswordHash& hash, std::string_view password);

 private:
  [[nodiscard]] std::string token(const PasswordHash& hash, std::string_view password) const;

  const std::string key_ = random_bytes(32);
  std::mutex slow_mutex_;
  std::mutex known_mutex_;
  std::set<std::string> known_;
};

}  // namespace waybill::access
