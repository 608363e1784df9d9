#pragma once

#include "admin/listing.h"

/// An operator policy is also a parameter, so these serve both paths.
namespace waybill::admin {

/// Keeps to the vhost and the `key` that the path names.
[[nodiscard]] Listing operator_policies_as_parameters(const Call& call);
[[nodiscard]] http::Response store_policy(const Call& call, const broker::Policy& policy);
[[nodiscard]] http::Response delete_policy(const Call& call, broker::Tier tier,
                                           std::string_view name);

}  // namespace waybill::admin
