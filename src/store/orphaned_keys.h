#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "store/catalog.h"
#include "store/checkpoint.h"
#include "store/jobs.h"

namespace waybill::store {

/// Finds the timed keys whose owner has left the catalog, and which would otherwise keep their
/// space until they lapse. It knows only the runs of a checkpoint: a later one may have owners that
/// came since.
class OrphanedKeys {
 public:
  OrphanedKeys(Jobs& jobs, Reader& reader) : jobs_(jobs), reader_(reader) {}

  /// Samples the checkpoint's runs on a worker, unless nothing has changed since the last time.
  void survey(const std::shared_ptr<const Checkpoint>& checkpoint);

  /// About how many the run has.
  [[nodiscard]] std::uint64_t count_in(const Run& run) const;
  /// By which to judge the keys of those runs. Null if not all of them were surveyed.
  [[nodiscard]] std::shared_ptr<const Owners> owners_for(
      std::span<const std::shared_ptr<const Run>> runs) const;

  [[nodiscard]] static bool is_orphan(const Row& key, const Owners& owners) {
    return key.stamp != 0 && key.body != Offset{} && !owners.contains(Owner(raw(key.body)));
  }

 private:
  struct Survey {
    std::weak_ptr<const std::string> catalog;
    std::shared_ptr<const Owners> owners;
    std::map<std::uint64_t, std::uint64_t> counts;  ///< By the number of a run.
  };

  [[nodiscard]] bool knows(std::span<const std::shared_ptr<const Run>> runs) const;

  Jobs& jobs_;
  Reader& reader_;
  Survey last_;
  bool busy_ = false;
};

}  // namespace waybill::store
