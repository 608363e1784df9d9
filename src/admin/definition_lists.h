#pragma once

#include "admin/listing.h"

/// Lists that both have a path of their own and are part of an export. Each keeps to the vhost and
/// the user that the path names.
namespace waybill::admin {

[[nodiscard]] Listing policy_listing(const Call& call);
/// With the operator policies.
[[nodiscard]] Listing parameter_listing(const Call& call);
[[nodiscard]] Listing global_parameter_listing(const Call& call, bool with_cluster_id);
[[nodiscard]] Listing user_listing(const Call& call, bool only_without_permissions);
[[nodiscard]] Listing permission_listing(const Call& call);
[[nodiscard]] Listing topic_permission_listing(const Call& call);

}  // namespace waybill::admin
