// What tools ask about RabbitMQ's features: the flags, and the lists of what Waybill lacks.

#include <algorithm>
#include <array>

#include "admin/listing.h"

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
    {"stream_queue", "Queues of the type stream"},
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
  call.core.look([&] { call.require_vhost_in_path(); });
  return list_response(call, json::array());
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
  };
}

}  // namespace waybill::admin
