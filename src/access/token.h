#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "access/users.h"

namespace waybill::access {

/// Text in which `*` stands for any bytes, and `{vhost}` for the vhost's name.
struct Wildcard {
  std::vector<std::string> parts{"", ""};  ///< The literal text around each `*`.

  [[nodiscard]] bool matches(std::string_view text, std::string_view vhost) const;
};

/// One right that a token gives.
struct Scope {
  Access access{};
  Wildcard vhost;
  Wildcard name;
  Wildcard routing_key;
};

/// What a verified OAuth 2 token says. It holds no secret.
struct Token {
  using Clock = std::chrono::steady_clock;

  std::string user;
  std::vector<std::string> tags;
  std::vector<Scope> scopes;
  Clock::time_point expires_at = Clock::time_point::max();

  /// These two do not look at the time.
  [[nodiscard]] bool allows_vhost(std::string_view vhost) const;
  [[nodiscard]] bool allows(std::string_view vhost, Access access, std::string_view name,
                            std::optional<std::string_view> routing_key = std::nullopt) const;
};

using SharedToken = std::shared_ptr<const Token>;

/// Who has logged in. The bearer of a token has the token's rights, and never those of a stored
/// user of the same name.
struct Identity {
  std::string name;
  SharedToken token;  ///< Null for a stored user.

  /// For work that goes on after its author has left, such as a shovel: the token's tags and
  /// scopes, fit to store. It is empty for a stored user.
  [[nodiscard]] std::string packed_rights() const;
  /// A token that is made from those never expires.
  [[nodiscard]] static Identity restore(std::string name, std::string_view packed_rights);
};

/// Whether the text has the form of a JWT, which tells it from a password or a name.
[[nodiscard]] bool looks_like_token(std::string_view text);

}  // namespace waybill::access
