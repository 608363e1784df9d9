#pragma once

#include <memory>
#include <vector>

#include "broker/random.h"
#include "broker/topology_watcher.h"
#include "broker/types.h"

namespace waybill::broker {

/// Finds queues and exchanges by id, and keeps deleted ones in memory while they may be in use.
class Registry {
 public:
  explicit Registry(Random& random);
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry();

  /// Null if it has been deleted.
  [[nodiscard]] Holder* find(ObjectId id) const {
    const auto found = holders_.find(id);
    return found == holders_.end() ? nullptr : found->second;
  }
  /// Grows with each deletion, so that whoever keeps a pointer knows when to look again.
  [[nodiscard]] std::uint64_t deletions() const { return deletions_; }

  /// Null if there is none.
  [[nodiscard]] TopologyWatcher* watcher() const { return watcher_; }
  void watch(TopologyWatcher* watcher) { watcher_ = watcher; }

  [[nodiscard]] ObjectId new_id();
  void add(Holder& holder);
  /// It is destroyed at the end of the first turn in which nothing retains it.
  void retire(std::unique_ptr<Holder> holder);
  void note_released(ObjectId retired) { released_.push_back(retired); }
  void end_turn();

 private:
  struct Retired {
    std::shared_ptr<Vhost> vhost;
    std::unique_ptr<Holder> holder;
  };

  Random& random_;
  TopologyWatcher* watcher_ = nullptr;
  boost::unordered_flat_map<ObjectId, Holder*> holders_;
  boost::unordered_flat_map<ObjectId, Retired> retired_;
  std::vector<ObjectId> released_;
  std::uint64_t deletions_ = 0;
};

}  // namespace waybill::broker
