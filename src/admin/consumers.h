#pragma once

#include "admin/client_walks.h"

namespace waybill::admin {

/// The consumers in the vhosts that the user sees, or those of the path's vhost, queue or channel.
[[nodiscard]] Listing consumer_listing(const Call& call, const ConnectionChoice& choice = {});

}  // namespace waybill::admin
