// Users, their permissions and their sessions.

#include <set>

#include "admin/call.h"
#include "admin/objects.h"

namespace waybill::admin {
namespace {

const access::User& named_user(const Call& call) {
  return or_not_found(call.broker().users().find(call["user"]));
}

http::Response who_am_i(const Call& call) {
  return json_response(json::object{
      {"name", call.user.name}, {"tags", to_json(call.user)["tags"]}, {"is_internal_user", true}});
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
  json::array rows;
  call.core.look([&] {
    for (const auto& [name, user] : call.broker().users().all()) {
      if (!only_without_permissions || user.grants.empty()) {
        rows.push_back(to_json(user));
      }
    }
  });
  return list_response(call, rows);
}

http::Response show_user(const Call& call) {
  json::object object;
  call.core.look([&] { object = to_json(named_user(call)); });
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
  bool is_new = false;
  call.core.change([&] {
    const access::User* found = call.broker().users().find(name);
    is_new = found == nullptr;
    access::User user = is_new ? access::User() : *found;
    user.password = password.value_or(user.password);
    if (fields.find("tags") != nullptr) {
      user.tags = fields.words("tags");
    }
    if (!user.can_administer()) {
      require_another_administrator(call.broker().users(), {name});
    }
    call.broker().users().put(name, user.password, user.tags);
  });
  return stored(is_new);
}

http::Response delete_user(const Call& call) {
  call.core.change([&] {
    require_another_administrator(call.broker().users(), {named_user(call).name});
    call.broker().users().remove(call["user"]);
  });
  return no_content();
}

http::Response delete_users(const Call& call) {
  const json::object body = call.body();
  const std::vector<std::string> names = Fields(body).words("users");
  call.core.change([&] {
    require_another_administrator(call.broker().users(), {names.begin(), names.end()});
    for (const std::string& name : names) {
      call.broker().users().remove(name);
    }
  });
  return no_content();
}

using AddRows = void (*)(json::array&, const access::User&, const std::string*);

/// Of the user and the vhost in the path, or of all where it names none.
json::array permission_rows(const Call& call, AddRows add) {
  json::array rows;
  call.core.look([&] {
    const std::string* vhost = call.variable("vhost") != nullptr ? &call.vhost().name() : nullptr;
    if (call.variable("user") != nullptr) {
      return add(rows, named_user(call), vhost);
    }
    for (const auto& [name, user] : call.broker().users().all()) {
      add(rows, user, vhost);
    }
  });
  if (rows.empty() && call.variable("vhost") != nullptr && call.variable("user") != nullptr) {
    throw not_found();
  }
  return rows;
}

template <AddRows add>
http::Response list_permissions(const Call& call) {
  return list_response(call, permission_rows(call, add));
}

http::Response show_permission(const Call& call) {
  return json_response(permission_rows(call, add_permissions).front());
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

Routes user_routes() {
  using enum Role;
  const auto permissions = list_permissions<add_permissions>;
  const auto topic_permissions = list_permissions<add_topic_permissions>;
  return {
      {"GET", "whoami", management, who_am_i},
      {"POST", "session", management, begin_session},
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
