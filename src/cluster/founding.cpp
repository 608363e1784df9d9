#include "cluster/founding.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "cluster/data_directory.h"
#include "cluster/etcd.h"
#include "server/thread_workers.h"

namespace waybill::cluster {
namespace {

/// Other nodes may have seen epochs that neither this one nor etcd knows of.
constexpr std::uint64_t kRecoveryLeap = 100'000;

}  // namespace

bool create_cluster(const EtcdSettings& settings) {
  Record record{.cluster_id = new_id()};
  record.advance(new_id());
  const View view = Etcd(settings).replace(0, record);
  return view.record && view.record->cluster_id == record.cluster_id;
}

Record recovered_record(const Identity& identity, const Record& old) {
  Record record{.cluster_id = identity.cluster_id,
                .epoch = std::max(identity.epoch, old.epoch) + kRecoveryLeap,
                .in_sync = {{identity.id, "the recovered node"}},
                .version = std::max(identity.version, old.version) + kRecoveryLeap};
  record.format = std::max(record.format, static_cast<std::uint16_t>(identity.format));
  record.recovered_epoch = record.epoch;
  record.advance(new_id());
  return record;
}

void recover_cluster(const EtcdSettings& settings, const std::string& data_directory) {
  Etcd etcd(settings);
  const View before = etcd.read();
  if (!before.present.empty()) {
    throw std::runtime_error(
        fmt::format("{} is running; stop every node first, and wait {} seconds",
                    before.present.front().name, kLease.count() + 1));
  }
  if (::access(data_directory.c_str(), F_OK) != 0) throw_errno("cannot open " + data_directory);
  const auto disk = store::open_directory(data_directory);
  server::ThreadWorkers workers([] {});
  DataDirectory directory(*disk, workers, {}, new_id);
  const Identity& identity = directory.identity();
  if (before.record && before.record->cluster_id != identity.cluster_id &&
      !before.record->in_sync.empty()) {
    throw std::runtime_error(
        fmt::format("in etcd, '{}' is another cluster; choose a new name", settings.cluster));
  }
  directory.overrule();

  const Record record = recovered_record(identity, before.record.value_or(Record{}));
  const View after = etcd.replace(before.revision, record);
  if (!after.record || !after.record->has(identity.id)) {
    throw std::runtime_error("the cluster has changed meanwhile; stop every node and try again");
  }
}

}  // namespace waybill::cluster
