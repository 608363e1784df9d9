// The limits of vhosts and users.

#include "broker/limits.h"

#include "admin/components.h"
#include "admin/listing.h"
#include "admin/parameters.h"

namespace waybill::admin {
namespace {

/// `owner` is "vhost" or "user".
Item limits_item(std::string_view owner, const std::string& name, const broker::Parameter& limits) {
  return {name, [owner, &name, &limits] {
            return copy_of(json::object{{owner, name}, {"value", value_of(limits)}});
          }};
}

http::Response list_vhost_limits(const Call& call) {
  const auto of_vhost = [](const broker::Vhost& vhost, const Visit<Item>& visit) {
    if (const auto limits = broker::limits_of(vhost)) {
      visit(limits_item("vhost", vhost.name(), *limits));
    }
    return false;
  };
  return list_response(call, in_vhosts<Item>(call, Reach::seen, of_vhost));
}

void require_user_in_path(const Call& call) {
  if (const std::string* user = call.variable("user")) {
    or_not_found(call.broker().users().find(*user));
  }
}

/// Whoever is no administrator sees only their own.
http::Response list_user_limits(const Call& call) {
  auto each = each_entry(
      [](const std::string& name, const auto& limits, const Visit<Item>& visit) {
        visit(limits_item("user", name, *limits));
        return false;
      },
      call.has(Role::administrator) ? call.variable("user") : &call.user.name);
  return list_response(call, [&call, each](const Visit<Item>& visit) mutable {
    require_user_in_path(call);
    return each(call.broker().parameters().of(broker::kUserLimitsComponent), visit);
  });
}

/// Sets the path's limit, or without a value clears it.
void change_limit(const Call& call, std::optional<std::int64_t> value) {
  const bool of_user = call.variable("user") != nullptr;
  const auto checked = [&](const json::value& limits) {
    return of_user
               ? user_limits_from(call["user"], limits)
               : parameter_from(broker::kVhostLimitsComponent, broker::kVhostLimitsName, &limits);
  };
  const broker::Parameter sought = checked(json::object{{call["limit"], 0}});
  call.core.change([&] {
    require_user_in_path(call);
    broker::Parameters& all = of_user ? call.broker().parameters() : call.vhost().parameters();
    const auto before = all.find(sought.component, sought.name);
    json::object limits = before ? value_of(*before).as_object() : json::object();
    limits.erase(call["limit"]);
    if (value) limits[call["limit"]] = *value;
    if (limits.empty()) return void(all.remove(sought.component, sought.name));
    broker::Parameter changed = checked(limits);
    changed.user = call.user.name;
    put_parameter(call, all, std::move(changed));
  });
}

http::Response store_limit(const Call& call) {
  change_limit(call, Fields(call.body()).integer("value", INT64_MIN, INT64_MAX));
  return no_content();
}

http::Response delete_limit(const Call& call) {
  change_limit(call, std::nullopt);
  return no_content();
}

}  // namespace

Endpoints limit_endpoints() {
  using enum Role;
  return {
      {"GET", "vhost-limits", management, list_vhost_limits},
      {"GET", "vhost-limits/{vhost}", management, list_vhost_limits},
      {"PUT", "vhost-limits/{vhost}/{limit}", administrator, store_limit},
      {"DELETE", "vhost-limits/{vhost}/{limit}", administrator, delete_limit},
      {"GET", "user-limits", management, list_user_limits},
      {"GET", "user-limits/{user}", administrator, list_user_limits},
      {"PUT", "user-limits/{user}/{limit}", administrator, store_limit},
      {"DELETE", "user-limits/{user}/{limit}", administrator, delete_limit},
  };
}

}  // namespace waybill::admin
