#pragma once

#include "admin/walks.h"
#include "admin/writer.h"
#include "links/links.h"

namespace waybill::admin {

/// A link, and the vhost that it is in. Valid only while it is being visited.
template <typename Link>
struct LinkIn {
  const std::string& vhost;
  const Link& link;
};

[[nodiscard]] Walk<LinkIn<links::Shovel>> shovels_of(const Call& call);
[[nodiscard]] Walk<LinkIn<links::FederationLink>> federation_links_of(const Call& call);

/// In Prometheus's format: for each link, or else summed.
[[nodiscard]] Writer link_metrics(const Call& call, bool per_link);

}  // namespace waybill::admin
