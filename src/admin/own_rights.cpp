// What the caller may do, so that a tool offers nothing that would be refused.

#include <algorithm>

#include "admin/call.h"
#include "admin/listing.h"

namespace waybill::admin {
namespace {

using access::Access;

json::object describe_rights(const auto& allows) {
  json::object rights;
  for (const Access right : {Access::configure, Access::write, Access::read}) {
    rights[to_string(right)] = allows(right);
  }
  return rights;
}

bool may_use_some_name(const Call& call, std::string_view vhost, Access right) {
  if (const access::SharedToken& token = call.user.granted.token) {
    return std::ranges::any_of(token->scopes, [&](const access::Scope& scope) {
      return scope.access == right && scope.vhost.matches(vhost, vhost);
    });
  }
  const access::User* user = call.broker().users().find(call.user.name);
  const access::Grant* grant = user != nullptr ? user->grant_in(vhost) : nullptr;
  if (grant == nullptr) return false;
  const auto& [configure, write, read] = grant->permission();
  const std::string& pattern = right == Access::configure ? configure
                               : right == Access::write   ? write
                                                          : read;
  // RabbitMQ's manual writes "nothing" in both ways.
  return !pattern.empty() && pattern != "^$";
}

http::Response list_own_rights(const Call& call) {
  const auto step = [&call](const broker::Vhost& vhost, const Visit<Item>& visit) {
    json::object rights =
        describe_rights([&](Access right) { return may_use_some_name(call, vhost.name(), right); });
    rights["vhost"] = vhost.name();
    visit({vhost.name(), [&] { return copy_of(rights); }});
    return false;
  };
  return list_response(call, in_vhosts<Item>(call, Reach::seen, step));
}

http::Response show_own_rights(const Call& call) {
  json::object rights;
  call.core.look([&] {
    call.require_vhost_in_path();
    rights =
        describe_rights([&](Access right) { return call.may(right, call.kind(), call.name()); });
  });
  return json_response(rights);
}

}  // namespace

Endpoints own_rights_endpoints() {
  return {{"GET", "rights", Role::management, list_own_rights},
          {"GET", "queues/{vhost}/{queue}/rights", Role::management, show_own_rights},
          {"GET", "exchanges/{vhost}/{exchange}/rights", Role::management, show_own_rights}};
}

}  // namespace waybill::admin
