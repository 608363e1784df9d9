// What tools ask about RabbitMQ's features: the flags, what is deprecated, and the lists of what
// Waybill lacks.

#include <algorithm>
#include <array>

#include "admin/listing.h"

namespace waybill::admin {
namespace {

struct FeatureFlag {
  std::string_view name;
  std::string_view description;
};

constexpr auto kFeatureFlags = std::to_array<FeatureFlag>({
    {"definitions_dry_run", "An import of definitions takes dry_run and partial"},
    {"detailed_queues_endpoint", "The list queues/detailed"},
    {"implicit_default_bindings", "Bindings from the default exchange are not stored"},
    {"quorum_queue", "Queues of the type quorum"},
    {"rabbit_exchange_type_local_random", "Exchanges of the type x-local-random"},
    {"stream_filtering", "Consumers of a stream can filter it"},
    {"stream_queue", "Queues of the type stream"},
    {"user_limits", "A user has limits on its connections and channels"},
    {"virtual_host_metadata", "A vhost has a description, tags and a default queue type"},
});

struct DeprecatedFeature {
  std::string_view name;
  std::string_view description;
  bool is_removed = false;
};

/// What RabbitMQ has deprecated, with its state here. The first is the one whose use can be told.
constexpr auto kDeprecatedFeatures = std::to_array<DeprecatedFeature>({
    {"transient_nonexcl_queues", "Queues that are neither durable nor exclusive"},
    {"global_qos", "One prefetch limit for all the consumers of a channel"},
    {"queue_master_locator", "A hint where to put a queue, which is kept and has no effect"},
    {"classic_queue_mirroring", "The ha- policy keys; in a cluster every node has every queue",
     true},
});

json::object describe_deprecated(const DeprecatedFeature& feature) {
  return {{"name", feature.name},
          {"desc", feature.description},
          {"doc_url", ""},
          {"state", feature.is_removed ? "denied" : "permitted"},
          {"deprecation_phase", feature.is_removed ? "removed" : "permitted_by_default"},
          {"provided_by", "waybill"}};
}

http::Response list_deprecated_features(const Call& call) {
  json::array rows;
  std::ranges::transform(kDeprecatedFeatures, std::back_inserter(rows), describe_deprecated);
  return list_response(call, rows);
}

http::Response list_used_deprecated_features(const Call& call) {
  bool is_used = false;
  visit_all(call, holders_of(call, Reach::monitored, broker::Kind::queue),
            [&](const broker::Holder& queue) {
              is_used |= !queue.declaration().durable && queue.declaration().exclusive_to == 0;
            });
  json::array rows;
  if (is_used) rows.push_back(describe_deprecated(kDeprecatedFeatures.front()));
  return list_response(call, rows);
}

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
      {"GET", "deprecated-features", management, list_deprecated_features},
      {"GET", "deprecated-features/used", management, list_used_deprecated_features},
      {"GET", "stream/connections", management, list_nothing},
      {"GET", "stream/connections/{vhost}", management, list_nothing},
      {"GET", "stream/publishers", management, list_nothing},
      {"GET", "stream/publishers/{vhost}", management, list_nothing},
      {"GET", "stream/consumers", management, list_nothing},
      {"GET", "stream/consumers/{vhost}", management, list_nothing},
  };
}

}  // namespace waybill::admin
