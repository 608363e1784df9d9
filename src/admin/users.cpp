// Users, their permissions and their sessions.

#include <set>

#include "admin/call.h"
#include "admin/components.h"
#include "admin/definition_lists.h"
#include "admin/objects.h"
#include "broker/limits.h"

namespace waybill::admin {
namespace {

const access::User& named_user(const Call& call) {
  return or_not_found(call.broker().users().find(call["user"]));
}

json::object with_limits(const Call& call, const access::User& user) {
  json::object object = to_json(user);
  if (const auto limits = broker::limits_of(call.broker(), user.name)) {
    object["limits"] = value_of(*limits);
  }
  return object;
}

http::Response who_am_i(const Call& call) {
  return json_response(json::object{{"name", call.user.name},
                                    {"tags", to_json(call.user)["tags"]},
                                    {"is_internal_user", !call.user.granted.token}});
}

http::Response begin_session(const Call& call) {
  return json_response(json::object{{"token", call.logins.begin_session(call.user)}});
}

http::Response end_session(const Call& call) {
  call.logins.end_session(call.request);
  return no_content();
}

template <bool only_without_permissions>
http::Response list_users(const Call& call) {
  return list_response(call, user_listing(call, only_without_permissions));
}

http::Response show_user(const Call& call) {
  json::object object;
  call.core.look([&] { object = with_limits(call, named_user(call)); });
  return json_response(object);
}

/// Refuses to take the right to administer from these users, if then nobody would have it.
void require_another_administrator(const access::Users& users, const std::set<std::string>& names) {
  const auto last =
      users.last_administrators([&](const auto& name) { return names.contains(name); });
  if (!last.empty()) {
    throw bad_request(
        "'{}' is the last administrator, and must keep its tag and a password; make another first",
        last.back());
  }
}

http::Response store_user(const Call& call) {
  const std::string name = new_name(call["user"]);
  const json::object body = call.body();
  const Fields fields(body);
  const auto password = password_from(fields);
  const std::vector<std::string> tags = fields.words("tags");
  const json::object& limits = fields.object("limits");
  const broker::Parameter limits_parameter = user_limits_from(name, limits);
  bool is_new = false;
  call.core.change([&] {
    const access::User* found = call.broker().users().find(name);
    is_new = found == nullptr;
    access::User user = is_new ? access::User() : found->without_permissions();
    user.password = password.value_or(user.password);
    if (fields.find("tags") != nullptr) {
      user.tags = tags;
    }
    if (!is_new && found->can_administer() && !user.can_administer()) {
      require_another_administrator(call.broker().users(), {name});
    }
    call.broker().users().put(name, user.password, user.tags);
    if (!limits.empty()) call.broker().parameters().put(limits_parameter);
  });
  return stored(is_new);
}

/// Takes one step towards deleting a user, who may have a permission in each of many vhosts. False
/// once it is gone.
bool wear_away(const Call& call, const std::string& name) {
  access::Users& users = call.broker().users();
  const access::User* user = users.find(name);
  if (user == nullptr) return false;
  call.broker().meter().add(cost::kObject);
  if (user->can_administer()) {
    require_another_administrator(users, {name});
    call.broker().meter().add(users.all().size() * cost::kMessage);
    users.put(name, {}, {});
  } else if (!user->grants.empty()) {
    users.revoke(name, std::string(user->grants.begin()->first));
  } else if (!user->topic_grants.empty()) {
    users.revoke_topics(name, std::string(user->topic_grants.begin()->first));
  } else {
    call.broker().parameters().remove(broker::kUserLimitsComponent, name);
    users.remove(name);
    return false;
  }
  return true;
}

void remove_users(const Call& call, const std::set<std::string>& names) {
  call.core.look([&] {
    if (call.variable("user") != nullptr) std::ignore = named_user(call);
    require_another_administrator(call.broker().users(), names);
  });
  const Core::Step step = [&, next = names.begin()]() mutable {
    if (next != names.end() && !wear_away(call, *next)) ++next;
    return next != names.end();
  };
  call.core.change_in_slices([&] { return call.core.take_steps(step); });
}

http::Response delete_user(const Call& call) {
  remove_users(call, {call["user"]});
  return no_content();
}

http::Response delete_users(const Call& call) {
  const json::object body = call.body();
  const std::vector<std::string> names = Fields(body).words("users");
  remove_users(call, {names.begin(), names.end()});
  return no_content();
}

/// Walks the path's user, or all, each with a copy of `inner`.
template <typename Inner>
Listing in_users(const Call& call, Inner inner) {
  return [&call, each = each_entry(inner, call.variable("user")),
          begun = false](const Visit<Item>& visit) mutable {
    if (!std::exchange(begun, true)) {
      call.require_vhost_in_path();
      if (call.variable("user") != nullptr) std::ignore = named_user(call);
    }
    return each(call.broker().users().all(), visit);
  };
}

http::Response list_permissions(const Call& call) {
  return list_response(call, permission_listing(call));
}

http::Response show_permission(const Call& call) {
  return json_response(first_item(call, permission_listing(call)));
}

http::Response list_topic_permissions(const Call& call) {
  if (call.variable("vhost") != nullptr && call.variable("user") != nullptr) {
    std::ignore = first_item(call, topic_permission_listing(call));
  }
  return list_response(call, topic_permission_listing(call));
}

const access::User& grantee(const Call& call) {
  const access::User* user = call.broker().users().find(call["user"]);
  if (user == nullptr || call.broker().find_vhost(call["vhost"]) == nullptr) {
    throw bad_request("vhost_or_user_not_found");
  }
  return *user;
}

http::Response store_permission(const Call& call) {
  const json::object body = call.body();
  const access::Permission permission = permission_from(Fields(body));
  bool is_new = false;
  call.core.change([&] {
    is_new = grantee(call).grant_in(call["vhost"]) == nullptr;
    call.broker().users().grant(call["user"], call["vhost"], permission);
  });
  return stored(is_new);
}

http::Response delete_permission(const Call& call) {
  call.core.change([&] {
    or_not_found(named_user(call).grant_in(call["vhost"]));
    call.broker().users().revoke(call["user"], call["vhost"]);
  });
  return no_content();
}

http::Response store_topic_permission(const Call& call) {
  const json::object body = call.body();
  const std::string exchange = Fields(body).name("exchange");
  const access::Permission permission = topic_permission_from(Fields(body));
  bool is_new = false;
  call.core.change([&] {
    is_new = !grantee(call).topic_grants.contains(call["vhost"]);
    call.broker().users().grant_topic(call["user"], call["vhost"], exchange, permission);
  });
  return stored(is_new);
}

http::Response delete_topic_permissions(const Call& call) {
  call.core.change([&] {
    access::Users& users = call.broker().users();
    const std::uint64_t before = users.version();
    const std::string* exchange = call.variable("exchange");
    users.revoke_topics(call["user"], call["vhost"],
                        exchange ? std::optional<std::string_view>(*exchange) : std::nullopt);
    if (users.version() == before) {
      throw not_found();
    }
  });
  return no_content();
}

}  // namespace

Listing user_listing(const Call& call, bool only_without_permissions) {
  return in_users(call, [=](const std::string& name, const access::User& user, const auto& visit) {
    if (!only_without_permissions || user.grants.empty()) {
      visit({name, [&] { return copy_of(with_limits(call, user)); }});
    }
    return false;
  });
}

Listing permission_listing(const Call& call) {
  const auto in_vhost = [](const std::string& vhost, const access::Grant& grant,
                           const std::string& user, const Visit<Item>& visit) {
    visit({"", [&] { return copy_of(to_json(user, vhost, grant.permission())); }});
    return false;
  };
  return in_users(call, [each = each_entry(in_vhost, call.variable("vhost"))](
                            const std::string& name, const access::User& user,
                            const auto& visit) mutable { return each(user.grants, name, visit); });
}

Listing topic_permission_listing(const Call& call) {
  const auto of_exchange = [](const std::string& exchange, const access::Grant& grant,
                              const std::string& user, const std::string& vhost,
                              const Visit<Item>& visit) {
    visit({"", [&] { return copy_of(to_json(user, vhost, grant.permission(), &exchange)); }});
    return false;
  };
  const auto in_vhost = [each = each_entry(of_exchange)](
                            const std::string& vhost, const auto& grants, const std::string& user,
                            const Visit<Item>& visit) mutable {
    return each(grants, user, vhost, visit);
  };
  return in_users(
      call, [each = each_entry(in_vhost, call.variable("vhost"))](
                const std::string& name, const access::User& user, const auto& visit) mutable {
        return each(user.topic_grants, name, visit);
      });
}

Endpoints user_endpoints() {
  using enum Role;
  const auto permissions = list_permissions;
  const auto topic_permissions = list_topic_permissions;
  return {
      {"GET", "whoami", management, who_am_i},
      {"POST", "session", management, begin_session},
      {"POST", "sign-on/session", management, begin_session},
      {"DELETE", "session", management, end_session},
      {"GET", "users", administrator, list_users<false>},
      {"GET", "users/without-permissions", administrator, list_users<true>},
      {"POST", "users/bulk-delete", administrator, delete_users},
      {"GET", "users/{user}", administrator, show_user},
      {"PUT", "users/{user}", administrator, store_user},
      {"DELETE", "users/{user}", administrator, delete_user},
      {"GET", "permissions", administrator, permissions},
      {"GET", "users/{user}/permissions", administrator, permissions},
      {"GET", "vhosts/{vhost}/permissions", administrator, permissions},
      {"GET", "permissions/{vhost}/{user}", administrator, show_permission},
      {"PUT", "permissions/{vhost}/{user}", administrator, store_permission},
      {"DELETE", "permissions/{vhost}/{user}", administrator, delete_permission},
      {"GET", "topic-permissions", administrator, topic_permissions},
      {"GET", "users/{user}/topic-permissions", administrator, topic_permissions},
      {"GET", "vhosts/{vhost}/topic-permissions", administrator, topic_permissions},
      {"GET", "topic-permissions/{vhost}/{user}", administrator, topic_permissions},
      {"PUT", "topic-permissions/{vhost}/{user}", administrator, store_topic_permission},
      {"DELETE", "topic-permissions/{vhost}/{user}", administrator, delete_topic_permissions},
      {"DELETE", "topic-permissions/{vhost}/{user}/{exchange}", administrator,
       delete_topic_permissions},
  };
}

}  // namespace waybill::admin
