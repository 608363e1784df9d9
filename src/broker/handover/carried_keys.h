#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker/handover/lineage.h"
#include "broker/routing/publish.h"
#include "broker/scheduler.h"

/// Dedupe keys and publish ids on their way to another broker. They may arrive in any order, and
/// more than once.
namespace waybill::broker {

/// A batch is taken in as one step.
inline constexpr std::size_t kCarriedKeyBytes = 33;
inline constexpr std::size_t kKeyBatchBytesMax = 512 * kCarriedKeyBytes;

/// Reads the keys of one vhost. It keeps no pointers, so it stays good from turn to turn.
class KeyExport {
 public:
  /// Leaves out the keys that an export had whose `serial` was `since`.
  KeyExport(const Vhost& vhost, std::uint64_t since);

  /// Call it for each queue whose keys are wanted, before `read`.
  void include(const Queue& queue);

  /// Appends some more of the keys.
  [[nodiscard]] Progress read(Broker& broker, std::string& keys);

  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  /// After the last `read`: by the name of a queue, and for the vhost by "".
  [[nodiscard]] std::map<std::string, Lineages> lineages() const;

 private:
  struct Source {
    std::string name;
    ObjectId id{};
    store::Owner owner{};
    Lineages adopted;
  };

  void add(const store::TimedKey& key, WallTime now, std::string& keys);

  std::uint64_t since_;
  std::uint64_t serial_;
  std::vector<Source> sources_;
  /// When the last of each owner's keys lapses. Those of 0.1.0 have no owner.
  boost::unordered_flat_map<store::Owner, WallTime> until_{{store::Owner{}, {}}};
  std::uint64_t next_in_memory_ = 0;
  std::uint64_t end_in_memory_;
  store::RowKey after_in_runs_;
};

[[nodiscard]] Result<Published> adopt_keys(Vhost& vhost, std::string_view keys, Commit commit);

/// `queue` is null for the vhost's own.
[[nodiscard]] Result<Published> adopt_lineages(Vhost& vhost, Queue* queue, std::string_view bytes,
                                               Commit commit);

}  // namespace waybill::broker
