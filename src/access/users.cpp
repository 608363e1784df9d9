#include "access/users.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "access/packing.h"
#include "base/check.h"

// Keys and values are packed lists of fields.
//
//   key                     value
//   user                    algorithm, hash, tags...
//   user, vhost             configure, write, read
//   user, vhost, exchange   (empty), write, read
namespace waybill::access {
namespace {

/// Puts `text` in a pattern in place of `variable`, so that it matches only itself.
void substitute(std::string& pattern, std::string_view variable, std::string_view text) {
  std::string literal;
  for (const unsigned char byte : text) {
    literal += fmt::format("\\x{:02x}", byte);
  }
  for (std::size_t at = 0; (at = pattern.find(variable, at)) != std::string::npos;) {
    pattern.replace(at, variable.size(), literal);
  }
}

void erase_grant(User& user, const std::vector<std::string>& key) {
  if (key.size() == 2) {
    user.grants.erase(key[1]);
    return;
  }
  user.topic_grants[key[1]].erase(key[2]);
  if (user.topic_grants[key[1]].empty()) {
    user.topic_grants.erase(key[1]);
  }
}

}  // namespace

std::string_view to_string(Access access) {
  return std::array{"configure", "write", "read"}[static_cast<std::size_t>(access)];
}

Parsed<Grant> Grant::compile(Permission permission) {
  Grant grant;
  Pattern* compiled = grant.patterns_;
  for (const std::string& text : {permission.configure, permission.write, permission.read}) {
    auto pattern = text.empty() ? Pattern() : Pattern::compile(text);
    if (!pattern) {
      return tl::unexpected(pattern.error());
    }
    *compiled++ = *pattern;
  }
  grant.permission_ = std::move(permission);
  return grant;
}

Parsed<Grant> Grant::compile_topic(Permission permission, std::string_view user,
                                   std::string_view vhost) {
  Permission expanded = permission;
  for (std::string* pattern : {&expanded.write, &expanded.read}) {
    substitute(*pattern, "{username}", user);
    substitute(*pattern, "{vhost}", vhost);
  }
  auto grant = compile(std::move(expanded));
  if (grant) {
    grant->permission_ = std::move(permission);
  }
  return grant;
}

bool User::has_tag(std::string_view tag) const {
  return std::ranges::find(tags, tag) != tags.end();
}

bool User::can_administer() const { return has_tag("administrator") && !password.bytes.empty(); }

const Grant* User::grant_in(std::string_view vhost) const {
  const auto found = grants.find(vhost);
  return found != grants.end() ? &found->second : nullptr;
}

bool User::allows_topic(std::string_view vhost, std::string_view exchange, Access access,
                        std::string_view routing_key) const {
  const auto in_vhost = topic_grants.find(vhost);
  if (in_vhost == topic_grants.end()) {
    return true;
  }
  const auto found = in_vhost->second.find(exchange);
  return found == in_vhost->second.end() || found->second.allows(access, routing_key);
}

void Users::load(std::string_view key, std::optional<std::string_view> value) {
  ++version_;
  const std::vector<std::string> names = unpack(key);
  if (!value) {
    if (names.size() == 1) {
      users_.erase(names[0]);
    } else if (const auto found = users_.find(names.at(0)); found != users_.end()) {
      erase_grant(found->second, names);
    }
    return;
  }
  const std::vector<std::string> fields = unpack(*value);
  User& user = users_[names.at(0)];
  user.name = names[0];
  if (names.size() == 1) {
    user.password = {fields.at(0), fields.at(1)};
    user.tags.assign(fields.begin() + 2, fields.end());
    return;
  }
  // A pattern that a later PCRE2 refuses allows nothing, rather than stopping the broker.
  const Permission permission{fields.at(0), fields.at(1), fields.at(2)};
  if (names.size() == 2) {
    user.grants[names[1]] = Grant::compile(permission).value_or(Grant());
  } else {
    user.topic_grants[names[1]][names[2]] =
        Grant::compile_topic(permission, names[0], names[1]).value_or(Grant());
  }
}

const User* Users::find(std::string_view name) const {
  const auto found = users_.find(name);
  return found != users_.end() ? &found->second : nullptr;
}

PasswordHash Users::password_of(std::string_view name) const {
  const User* user = find(name);
  return user != nullptr ? user->password : PasswordHash{.bytes = std::string(48, '\0')};
}

std::vector<std::string> Users::last_administrators(
    const std::function<bool(const std::string& name)>& leaving) const {
  std::vector<std::string> names;
  for (const auto& [name, user] : users_) {
    if (!user.can_administer()) {
      continue;
    }
    if (!leaving(name)) {
      return {};
    }
    names.push_back(name);
  }
  return names;
}

void Users::put(std::string_view name, const PasswordHash& password,
                const std::vector<std::string>& tags) {
  Fields value{password.algorithm, password.bytes};
  value.insert(value.end(), tags.begin(), tags.end());
  change({name}, value);
}

void Users::remove(std::string_view name) {
  const User* found = find(name);
  if (found == nullptr) {
    return;
  }
  const User user = *found;
  for (const auto& [vhost, grant] : user.grants) {
    revoke(user.name, vhost);
  }
  for (const auto& [vhost, grants] : user.topic_grants) {
    revoke_topics(user.name, vhost);
  }
  change({user.name}, {});
}

void Users::grant(std::string_view user, std::string_view vhost, const Permission& permission) {
  check(find(user) != nullptr, "a permission has a user");
  change({user, vhost}, {permission.configure, permission.write, permission.read});
}

void Users::revoke(std::string_view user, std::string_view vhost) {
  if (const User* found = find(user); found != nullptr && found->grants.contains(vhost)) {
    change({user, vhost}, {});
  }
}

void Users::grant_topic(std::string_view user, std::string_view vhost, std::string_view exchange,
                        const Permission& permission) {
  check(find(user) != nullptr, "a topic permission has a user");
  change({user, vhost, exchange}, {"", permission.write, permission.read});
}

void Users::revoke_topics(std::string_view user, std::string_view vhost,
                          std::optional<std::string_view> exchange) {
  const User* found = find(user);
  if (found == nullptr || !found->topic_grants.contains(vhost)) {
    return;
  }
  for (const ByName<Grant> grants = found->topic_grants.find(vhost)->second;
       const auto& [name, grant] : grants) {
    if (exchange.value_or(name) == name) {
      change({user, vhost, name}, {});
    }
  }
}

void Users::forget_vhost(std::string_view vhost) {
  for (const auto& [name, user] : users_) {
    revoke(name, vhost);
    revoke_topics(name, vhost);
  }
}

void Users::change(const Fields& key, const Fields& value) {
  const std::string packed_key = pack(key);
  const auto packed_value = value.empty() ? std::nullopt : std::optional(pack(value));
  // The fields may be views of what is about to change.
  const std::vector<std::string> names(key.begin(), key.end());
  Change change{.user = names[0]};
  if (names.size() > 1) change.vhost = names[1];
  if (names.size() > 2) change.exchange = names[2];
  if (const User* before = find(change.user); before != nullptr && !change.vhost) {
    change.before = before->without_permissions();
  }
  if (change.vhost && !value.empty()) {
    change.permission = {std::string(value[0]), std::string(value[1]), std::string(value[2])};
  }
  load(packed_key, packed_value);
  save_(packed_key, packed_value);
  change.now = find(change.user);
  if (on_change_) on_change_(change);
}

}  // namespace waybill::access
