// Listing, making and deleting vhosts.

#include "admin/call.h"
#include "admin/figures.h"
#include "admin/objects.h"

namespace waybill::admin {
namespace {

json::object describe_vhost(const Call& call, const broker::Vhost& vhost) {
  json::object object = to_json(vhost);
  object["tracing"] = false;
  object["cluster_state"] = json::object{{call.node.name, "running"}};
  Backlog backlog;
  backlog.add(vhost);
  for (const BacklogMember& member : backlog_members) {
    object[member.name] = backlog.*member.count;
  }
  return object;
}

http::Response list_vhosts(const Call& call) {
  json::array rows;
  call.core.look([&] {
    for (const auto& [name, vhost] : call.broker().vhosts()) {
      if (call.sees(name) || call.has(Role::monitoring)) {
        rows.push_back(describe_vhost(call, *vhost));
      }
    }
  });
  return list_response(call, rows);
}

http::Response show_vhost(const Call& call) {
  json::object object;
  call.core.look([&] { object = describe_vhost(call, call.vhost()); });
  return json_response(object);
}

http::Response store_vhost(const Call& call) {
  const std::string name = new_name(call["vhost"]);
  const json::object body = call.body();
  bool is_new = false;
  call.core.change([&] {
    const broker::Vhost* before = call.broker().find_vhost(name);
    const auto info =
        vhost_info_from(Fields(body), before ? before->info() : broker::Vhost::Info());
    if (!is_queue_type(info.default_queue_type)) {
      throw bad_request("'default_queue_type' must be classic or quorum");
    }
    is_new = put_vhost(call.broker(), name, info, call.user.name);
  });
  return stored(is_new);
}

http::Response delete_vhost(const Call& call) {
  call.core.change([&] { call.broker().delete_vhost(call.vhost()); });
  return no_content();
}

}  // namespace

Routes vhost_routes() {
  using enum Role;
  return {
      {"GET", "vhosts", management, list_vhosts},
      {"GET", "vhosts/{vhost}", administrator, show_vhost},
      {"PUT", "vhosts/{vhost}", administrator, store_vhost},
      {"DELETE", "vhosts/{vhost}", administrator, delete_vhost},
  };
}

}  // namespace waybill::admin
