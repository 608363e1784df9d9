// The parameters of vhosts, the global parameters, and the cluster's name.

#include "admin/parameters.h"
#include "admin/components.h"
#include "admin/definition_lists.h"
#include "admin/footprint.h"
#include "admin/objects.h"
#include "admin/policies.h"
#include "base/log.h"
#include "broker/cluster_name.h"

namespace waybill::admin {
namespace {

using SharedParameter = std::shared_ptr<const broker::Parameter>;

/// `vhost` is null for a global one.
Item parameter_item(const broker::Vhost* vhost, const SharedParameter& parameter) {
  return {parameter->name, [vhost, &parameter] {
            auto render = [parameter, in = vhost != nullptr ? vhost->name() : ""] {
              json::object object{{"name", parameter->name}, {"value", value_of(*parameter)}};
              if (!in.empty()) object.insert({{"vhost", in}, {"component", parameter->component}});
              return object;
            };
            return ItemCopy{sizeof(render) + parameter->value.size(), std::move(render)};
          }};
}

/// Keeps to the component and the name that the path has.
Listing stored_parameters(const Call& call) {
  auto each_name = each_entry(
      [](const std::string& /*name*/, const SharedParameter& parameter, const broker::Vhost& vhost,
         const Visit<Item>& visit) {
        visit(parameter_item(&vhost, parameter));
        return false;
      },
      call.variable("key"));
  auto each_component = each_entry(
      [&call, each_name](const std::string& name, const auto& named, const broker::Vhost& vhost,
                         const Visit<Item>& visit) mutable {
        const Component* component = find_component(name);
        return component != nullptr && call.has(component->seen_by) &&
               each_name(named, vhost, visit);
      },
      call.variable("component"));
  return in_vhosts<Item>(call, Reach::seen,
                         [each_component](broker::Vhost& vhost, const auto& visit) mutable {
                           return each_component(vhost.parameters().all(), vhost, visit);
                         });
}

bool names_operator_policy(const Call& call) {
  const std::string* component = call.variable("component");
  return component != nullptr && *component == kOperatorPolicyComponent;
}

/// Refuses a user who lacks that role of the path's component.
void require_role_for_component(const Call& call, Role Component::* role) {
  const std::string* name = call.variable("component");
  if (const Component* component = name != nullptr ? find_component(*name) : nullptr) {
    call.require(component->*role);
  }
}

http::Response list_parameters(const Call& call) {
  require_role_for_component(call, &Component::seen_by);
  return list_response(call, parameter_listing(call));
}

http::Response show_parameter(const Call& call) {
  require_role_for_component(call, &Component::seen_by);
  return json_response(first_item(call, parameter_listing(call)));
}

http::Response store_parameter(const Call& call) {
  require_role_for_component(call, &Component::set_by);
  const json::object body = call.body();
  if (names_operator_policy(call)) {
    call.require(Role::administrator);
    return store_policy(call, policy_from(broker::Tier::operator_policy, call["key"],
                                          Fields(Fields(body).object("value"))));
  }
  auto parameter = parameter_from(call["component"], call["key"], body.if_contains("value"));
  parameter.set_author(call.user.identity());
  const auto admit = find_component(parameter.component)->admit;
  bool is_new = false;
  call.core.change([&] {
    if (admit != nullptr) admit(call.vhost(), parameter);
    is_new = put_parameter(call, call.vhost().parameters(), std::move(parameter));
  });
  return stored(is_new);
}

http::Response delete_parameter(const Call& call) {
  require_role_for_component(call, &Component::set_by);
  if (names_operator_policy(call)) {
    call.require(Role::administrator);
    return delete_policy(call, broker::Tier::operator_policy, call["key"]);
  }
  call.core.change([&] {
    if (!call.vhost().parameters().remove(call["component"], call["key"])) throw not_found();
  });
  return no_content();
}

http::Response list_global_parameters(const Call& call) {
  return call.has(Role::policymaker) ? list_response(call, global_parameter_listing(call, true))
                                     : list_response(call, json::array());
}

http::Response show_global_parameter(const Call& call) {
  return json_response(first_item(call, global_parameter_listing(call, true)));
}

/// Whether it is new.
bool put_global_parameter(const Call& call, std::string_view name, const json::value* value) {
  broker::Parameter parameter = global_parameter_from(name, value);
  parameter.user = call.user.name;
  if (is_idle_global_parameter(name)) log::warn("the global parameter '{}' has no effect", name);
  bool is_new = false;
  call.core.change(
      [&] { is_new = put_parameter(call, call.broker().parameters(), std::move(parameter)); });
  return is_new;
}

/// The cluster's name has the same guard by either path.
void require_may_change_global(const Call& call) {
  if (call["key"] == broker::kClusterNameParameter) call.require(Role::administrator);
}

http::Response store_global_parameter(const Call& call) {
  require_may_change_global(call);
  return stored(put_global_parameter(call, call["key"], call.body().if_contains("value")));
}

http::Response delete_global_parameter(const Call& call) {
  require_may_change_global(call);
  if (call["key"] == broker::kClusterIdParameter) {
    throw bad_request("'{}' cannot be deleted", call["key"]);
  }
  call.core.change([&] {
    if (!call.broker().parameters().remove(broker::kGlobalComponent, call["key"])) {
      throw not_found();
    }
  });
  return no_content();
}

http::Response show_cluster_name(const Call& call) {
  std::string name;
  call.core.look([&] { name = call.node.server.sessions().cluster_name(); });
  return json_response(json::object{{"name", name}});
}

http::Response store_cluster_name(const Call& call) {
  const json::value name(Fields(call.body()).name("name"));
  put_global_parameter(call, broker::kClusterNameParameter, &name);
  return no_content();
}

}  // namespace

bool put_parameter(const Call& call, broker::Parameters& parameters, broker::Parameter parameter) {
  const auto before = parameters.find(parameter.component, parameter.name);
  if (!before || before->value.size() < parameter.value.size()) {
    require_room(call, footprint_of(parameter), "the parameter was not set");
  }
  parameters.put(std::move(parameter));
  return !before;
}

Listing parameter_listing(const Call& call) {
  if (names_operator_policy(call)) return operator_policies_as_parameters(call);
  if (call.variable("component") != nullptr) return stored_parameters(call);
  return [policies = operator_policies_as_parameters(call), rest = stored_parameters(call),
          at_policies = true](const Visit<Item>& visit) mutable {
    if (!at_policies) return rest(visit);
    at_policies = policies(visit);
    return true;
  };
}

Listing global_parameter_listing(const Call& call, bool with_cluster_id) {
  auto each = each_entry(
      [with_cluster_id](const std::string& name, const SharedParameter& parameter,
                        const Visit<Item>& visit) {
        if (with_cluster_id || name != broker::kClusterIdParameter) {
          visit(parameter_item(nullptr, parameter));
        }
        return false;
      },
      call.variable("key"));
  return [&call, each](const Visit<Item>& visit) mutable {
    return each(call.broker().parameters().of(broker::kGlobalComponent), visit);
  };
}

Endpoints parameter_endpoints() {
  using enum Role;
  return {
      {"GET", "parameters", management, list_parameters},
      {"GET", "parameters/{component}", management, list_parameters},
      {"GET", "parameters/{component}/{vhost}", management, list_parameters},
      {"GET", "parameters/{component}/{vhost}/{key}", policymaker, show_parameter},
      {"PUT", "parameters/{component}/{vhost}/{key}", policymaker, store_parameter},
      {"DELETE", "parameters/{component}/{vhost}/{key}", policymaker, delete_parameter},
      {"GET", "global-parameters", management, list_global_parameters},
      {"GET", "global-parameters/{key}", policymaker, show_global_parameter},
      {"PUT", "global-parameters/{key}", policymaker, store_global_parameter},
      {"DELETE", "global-parameters/{key}", policymaker, delete_global_parameter},
      {"GET", "cluster-name", management, show_cluster_name},
      {"PUT", "cluster-name", administrator, store_cluster_name},
  };
}

}  // namespace waybill::admin
