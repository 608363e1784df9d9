#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "access/password.h"
#include "access/pattern.h"

namespace waybill::access {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

enum class Access { configure, write, read };

/// "configure", "write" or "read".
[[nodiscard]] std::string_view to_string(Access access);

/// Which names a user may use, and how. For topics, the names are routing keys.
struct Permission {
  /// As written. An empty one allows nothing.
  std::string configure, write, read;

  bool operator==(const Permission&) const = default;
};

/// A permission, compiled.
class Grant {
 public:
  [[nodiscard]] static Parsed<Grant> compile(Permission permission);
  /// The same, with `{username}` and `{vhost}` in the patterns standing for those names.
  [[nodiscard]] static Parsed<Grant> compile_topic(Permission permission, std::string_view user,
                                                   std::string_view vhost);

  /// The default exchange is checked under the name "amq.default".
  [[nodiscard]] bool allows(Access access, std::string_view name) const {
    return patterns_[static_cast<int>(access)].matches(name);
  }
  [[nodiscard]] const Permission& permission() const { return permission_; }

 private:
  Permission permission_;
  Pattern patterns_[3];
};

struct User {
  std::string name;
  PasswordHash password;
  std::vector<std::string> tags;
  ByName<Grant> grants;                ///< By vhost.
  ByName<ByName<Grant>> topic_grants;  ///< By vhost, then topic exchange.

  [[nodiscard]] User without_permissions() const { return {name, password, tags}; }
  [[nodiscard]] bool has_tag(std::string_view tag) const;
  /// Whether it has the tag, and a password to log in with.
  [[nodiscard]] bool can_administer() const;
  /// True of "guest", whose password everyone knows.
  [[nodiscard]] bool loopback_only() const { return name == "guest"; }
  /// Null if the user may not enter the vhost.
  [[nodiscard]] const Grant* grant_in(std::string_view vhost) const;
  /// For publishing to (`write`) and binding from (`read`) a topic exchange. True if no topic
  /// permission is set for that exchange.
  [[nodiscard]] bool allows_topic(std::string_view vhost, std::string_view exchange, Access access,
                                  std::string_view routing_key) const;
};

/// All users and their permissions. For one thread. A pointer into it lasts until `version`
/// changes.
class Users {
 public:
  /// Stores a value under a key, or with none erases the key. Both are opaque bytes.
  using Save = std::function<void(std::string_view key, std::optional<std::string_view> value)>;

  /// Of a user; with `vhost`, of its permission there; with `exchange` too, of a topic permission.
  struct Change {
    std::string_view user;
    std::optional<std::string_view> vhost;
    std::optional<std::string_view> exchange;
    std::optional<User> before;  ///< Without its permissions.
    const User* now = nullptr;
    std::optional<Permission> permission;  ///< Empty if it was revoked.
  };

  explicit Users(Save save) : save_(std::move(save)) {}

  /// Applies what `Save` was once given, in any order of keys, without saving it again.
  void load(std::string_view key, std::optional<std::string_view> value);

  /// Told after each change but those of `load`.
  void on_change(std::function<void(const Change&)> listener) { on_change_ = std::move(listener); }

  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] const ByName<User>& all() const { return users_; }
  [[nodiscard]] const User* find(std::string_view name) const;
  /// For an unknown user, a hash that no password fits and that takes the usual time to check.
  [[nodiscard]] PasswordHash password_of(std::string_view name) const;

  /// All who can administer, if every one of them is `leaving`. Else empty.
  [[nodiscard]] std::vector<std::string> last_administrators(
      const std::function<bool(const std::string& name)>& leaving) const;

  /// Adds a user, or changes one and keeps its permissions.
  void put(std::string_view name, const PasswordHash& password,
           const std::vector<std::string>& tags);
  /// With its permissions. This and the revoking calls do nothing if there is nothing to remove.
  void remove(std::string_view name);

  /// Requires that the user exists, and that `Grant::compile` accepts the permission.
  void grant(std::string_view user, std::string_view vhost, const Permission& permission);
  void revoke(std::string_view user, std::string_view vhost);
  /// Requires that the user exists, and that `Grant::compile_topic` accepts the permission.
  void grant_topic(std::string_view user, std::string_view vhost, std::string_view exchange,
                   const Permission& permission);
  /// For one exchange, or for all.
  void revoke_topics(std::string_view user, std::string_view vhost,
                     std::optional<std::string_view> exchange = std::nullopt);
  /// Revokes everyone's permissions there.
  void forget_vhost(std::string_view vhost);

 private:
  void change(const std::vector<std::string_view>& key, const std::vector<std::string_view>& value);

  Save save_;
  std::function<void(const Change&)> on_change_;
  ByName<User> users_;
  std::uint64_t version_ = 1;
};

}  // namespace waybill::access
