// Listing, making and deleting vhosts.

#include "admin/call.h"
#include "admin/figures.h"
#include "admin/listing.h"
#include "admin/objects.h"

namespace waybill::admin {
namespace {

ItemCopy copy_vhost(const Call& call, const broker::Vhost& vhost, const Backlog& backlog) {
  const broker::Vhost::Info& info = vhost.info();
  auto render = [&call, name = vhost.name(), info, backlog] {
    json::object object = to_json(name, info);
    object["tracing"] = false;
    object["cluster_state"] = json::object{{call.node.name, "running"}};
    for (const BacklogMember& member : kBacklogMembers) {
      object[member.name] = backlog.*member.count;
    }
    return object;
  };
  return {sizeof(render) + vhost.name().size() + info.description.size() + info.tags.size(),
          std::move(render)};
}

/// Visits a vhost once it has added up all that is in it.
Listing vhost_listing(const Call& call) {
  auto step = [&call, walk = broker::HolderWalk(), backlog = Backlog()](
                  broker::Vhost& vhost, const Visit<Item>& visit) mutable {
    const broker::Holder* holder = walk.next(vhost);
    if (holder != nullptr) {
      backlog.add(*holder);
    } else {
      visit({vhost.name(), [&] { return copy_vhost(call, vhost, backlog); }});
    }
    return holder != nullptr;
  };
  return in_vhosts<Item>(call, Reach::monitored, step);
}

http::Response list_vhosts(const Call& call) { return list_response(call, vhost_listing(call)); }

http::Response show_vhost(const Call& call) {
  return json_response(first_item(call, vhost_listing(call)));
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
      throw bad_request("'default_queue_type' must be classic, quorum or stream");
    }
    if (before == nullptr) {
      or_refuse(
          call.node.server.sessions().memory().admit_object("vhost", info.description.size()));
    }
    is_new = put_vhost(call.broker(), name, info, call.user.identity());
  });
  return stored(is_new);
}

http::Response delete_vhost(const Call& call) {
  // Otherwise the broker would revoke everybody's permissions there in one step.
  auto revoke = each_entry([&call](const std::string& user, const access::User& /*record*/) {
    const std::uint64_t before = call.broker().users().version();
    call.broker().users().revoke(user, call["vhost"]);
    call.broker().users().revoke_topics(user, call["vhost"]);
    call.broker().meter().add((call.broker().users().version() - before) * cost::kObject);
    return false;
  });
  const Core::Step step = [&] {
    broker::Vhost& vhost = call.vhost();
    if (vhost.info().protected_from_deletion) {
      throw Refusal(
          412, "precondition_failed",
          fmt::format("Refusing to delete virtual host '{}' because it is protected from deletion",
                      vhost.name()));
    }
    if (revoke(call.broker().users().all())) return true;
    call.broker().delete_vhost(vhost);
    return false;
  };
  call.core.change_in_slices([&] { return call.core.take_steps(step); }, Core::Change::frees_space);
  return no_content();
}

http::Response set_protection(const Call& call) {
  call.core.change([&] {
    broker::Vhost::Info info = call.vhost().info();
    info.protected_from_deletion = call.request.method == "POST";
    call.broker().put_vhost(call["vhost"], std::move(info));
  });
  return no_content();
}

}  // namespace

Endpoints vhost_endpoints() {
  using enum Role;
  return {
      {"GET", "vhosts", management, list_vhosts},
      {"GET", "vhosts/{vhost}", administrator, show_vhost},
      {"PUT", "vhosts/{vhost}", administrator, store_vhost},
      {"DELETE", "vhosts/{vhost}", administrator, delete_vhost},
      {"POST", "vhosts/{vhost}/deletion/protection", administrator, set_protection},
      {"DELETE", "vhosts/{vhost}/deletion/protection", administrator, set_protection},
  };
}

}  // namespace waybill::admin
