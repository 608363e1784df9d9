// What tools ask about RabbitMQ's features: the flags, and the lists of what Waybill lacks.

#include <algorithm>
#include <array>

#include "admin/definition_lists.h"
#include "admin/objects.h"

namespace waybill::admin {
namespace {

struct FeatureFlag {
  std::string_view name;
  std::string_view description;
};

constexpr std::array<FeatureFlag, 6> kFeatureFlags{{
    {"definitions_dry_run", "An import of definitions takes dry_run and partial"},
    {"detailed_queues_endpoint", "The list queues/detailed"},
    {"implicit_default_bindings", "Bindings from the default exchange are not stored"},
    {"quorum_queue", "Queues of the type quorum"},
    {"stream_queue", "For clients that take it as a sign of a recent broker; streams are refused"},
    {"virtual_host_metadata", "A vhost has a description, tags and a default queue type"},
}};

http::Response list_feature_flags(const Call& call) {
  json::array rows;
  for (const auto& [name, description] : kFeatureFlags) {
    rows.push_back(json::object{{"name", name},
                                {"desc", description},
                                {"doc_url", ""},
                                {"state", "enabled"},
                                {"stability", "required"},
                                {"provided_by", "waybill"}});
  }
  return list_response(call, rows);
}

http::Response enable_feature_flag(const Call& call) {
  if (std::ranges::count(kFeatureFlags, call["key"], &FeatureFlag::name) == 0) {
    throw bad_request("Waybill has no feature flag '{}'", call["key"]);
  }
  return no_content();
}

/// Scripts that walk everything ask for these.
http::Response list_nothing(const Call& call) {
  call.core.look([&] {
    call.require_vhost_in_path();
    if (const std::string* user = call.variable("user")) {
      or_not_found(call.broker().users().find(*user));
    }
  });
  return list_response(call, json::array());
}

http::Response list_parameters(const Call& call) {
  const std::string* component = call.variable("component");
  return component == nullptr || *component == kOperatorPolicyComponent
             ? list_response(call, parameter_listing(call))
             : list_nothing(call);
}

/// Not 404, which some clients take for success.
http::Response refuse_to_set(const Call& call) {
  if (const std::string* component = call.variable("component");
      component != nullptr && *component == kOperatorPolicyComponent) {
    throw bad_request("nothing was set: an operator policy is set under operator-policies");
  }
  throw bad_request("Waybill has no {}, so nothing was set", call.request.path.at(1));
}

}  // namespace

Endpoints feature_endpoints() {
  using enum Role;
  return {
      {"GET", "feature-flags", management, list_feature_flags},
      {"PUT", "feature-flags/{key}/enable", administrator, enable_feature_flag},
      {"GET", "deprecated-features", management, list_nothing},
      {"GET", "deprecated-features/used", management, list_nothing},
      {"GET", "federation-links", management, list_nothing},
      {"GET", "federation-links/{vhost}", management, list_nothing},
      {"GET", "shovels", management, list_nothing},
      {"GET", "shovels/{vhost}", management, list_nothing},
      {"GET", "parameters", management, list_parameters},
      {"GET", "parameters/{component}", management, list_parameters},
      {"GET", "parameters/{component}/{vhost}", management, list_parameters},
      {"PUT", "parameters/{component}/{vhost}/{key}", policymaker, refuse_to_set},
      {"GET", "global-parameters", management, list_nothing},
      {"PUT", "global-parameters/{key}", policymaker, refuse_to_set},
      {"GET", "vhost-limits", management, list_nothing},
      {"GET", "vhost-limits/{vhost}", management, list_nothing},
      {"PUT", "vhost-limits/{vhost}/{limit}", administrator, refuse_to_set},
      {"GET", "user-limits", management, list_nothing},
      {"GET", "user-limits/{user}", administrator, list_nothing},
      {"PUT", "user-limits/{user}/{limit}", administrator, refuse_to_set},
  };
}

}  // namespace waybill::admin
