#include "cluster/objection.h"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::cluster {

std::string objection(const View& view, const DataDirectory& directory,
                      const std::string& cluster) {
  const Identity& identity = directory.identity();
  const bool was_member = identity.cluster_id != 0;
  if (!view.record) {
    return fmt::format("etcd has no cluster named '{}'; check the name and the etcd, {}", cluster,
                       was_member ? "and if etcd has lost its data, see `waybill cluster recover`"
                                  : "or make a new cluster with `waybill cluster init`");
  }
  const Record& record = *view.record;
  if (record.format > store::newest_format()) return unread_format("this node", record.format);
  if (was_member && identity.cluster_id != record.cluster_id) {
    return fmt::format(
        "the data directory belongs to another cluster than the one named '{}' in etcd; check the "
        "name, and if etcd has lost its data, see `waybill cluster recover`",
        cluster);
  }
  if (was_member && identity.epoch >= record.recovered_epoch &&
      !record.descends_from(identity.version, identity.stamp)) {
    return fmt::format(
        "etcd has lost changes to the cluster '{}' that this node saw in epoch {}, as after a "
        "restore from a backup; see `waybill cluster recover`",
        cluster, identity.epoch);
  }
  if (directory.foreign() && !record.in_sync.empty() && !record.has(identity.id)) {
    return fmt::format(
        "the data directory holds data from outside the cluster '{}'; only a cluster's first node "
        "may bring data, so give this one an empty directory",
        cluster);
  }
  if (record.format >= store::kFormatVersion) return {};

  const auto oldest = std::ranges::min_element(view.present, {}, &Presence::newest_format);
  if (oldest != view.present.end() && oldest->newest_format < store::kFormatVersion) {
    return fmt::format(
        "{} runs a release with format {}, which this one reads but does not write; stop every "
        "node, and then start them all with this release",
        oldest->name, oldest->newest_format);
  }
  if (!record.in_sync.empty() && !record.has(identity.id)) {
    return fmt::format(
        "the cluster has format {}; waiting for a node that is in sync to upgrade it",
        record.format);
  }
  return {};
}

}  // namespace waybill::cluster
