#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "store/bodies.h"
#include "store/findings.h"
#include "store/log.h"

namespace waybill::store {

/// Keeps track of damage, whoever has found it, and writes good bytes over bad ones.
///
/// In a mirrored store a damaged stretch is awaited until the store's owner has asked the other
/// nodes for it.
class Mender {
 public:
  Mender(Workers& workers, const Log& log, Bodies& bodies, bool mirrored)
      : workers_(workers), log_(log), bodies_(bodies), mirrored_(mirrored) {}

  [[nodiscard]] Workers& workers() const { return workers_; }
  [[nodiscard]] const DamageFigures& figures() const { return figures_; }

  /// Does one step of a check on a worker, makes its corrections, and takes note of the rest.
  void check(JobKind worker, FileCheck file, std::uint64_t from,
             std::function<void(const Findings&)> done);

  /// Takes note of a damaged stretch. True if a good copy may still come.
  [[nodiscard]] bool awaits_copy(Stretch stretch);
  [[nodiscard]] bool is_awaited(Stretch stretch) const { return awaited_.contains(stretch); }
  /// Whether a stretch that starts from `first` up to `end` is awaited.
  [[nodiscard]] bool awaits_any(Offset first, Offset end) const {
    const auto found = awaited_.lower_bound({first});
    return found != awaited_.end() && found->offset < end;
  }

  /// What the other nodes should be asked for next.
  [[nodiscard]] std::optional<Stretch> next_awaited() const;
  /// Writes another node's good bytes, wherever this store holds their offsets.
  void write(Offset offset, std::string bytes);
  [[nodiscard]] bool writing() const { return writes_ > 0; }
  /// Every node has been asked. Requires that it is not `writing`.
  void settle(Stretch stretch, bool mended);
  /// Awaits again all that was given up, as when another node has appeared.
  void retry_all();

  /// Damage that only a new copy of the whole store puts right; empty if there is none.
  [[nodiscard]] const std::string& beyond_repair() const { return beyond_repair_; }

  /// Call between turns. True if a checkpoint is wanted, to make damage needless to a restart.
  [[nodiscard]] bool step(WallTime now);

 private:
  struct Case {
    unsigned times_found = 0;
    std::optional<WallTime> mended_at;
    Duration pause{};  ///< Before the next try.
    WallTime retry_at = kNever;
  };

  void note(const std::string& name, const Findings& findings, bool corrected);
  void note_failure(const Findings& findings);

  Workers& workers_;
  const Log& log_;
  Bodies& bodies_;
  bool mirrored_;
  DamageFigures figures_;
  std::map<Stretch, Case> cases_;
  std::set<Stretch> awaited_;
  std::set<std::string> failures_;
  std::string beyond_repair_;
  std::size_t writes_ = 0;
  bool write_failed_ = false;
  bool wants_checkpoint_ = false;
  WallTime now_;
  WallTime reviewed_at_;
};

}  // namespace waybill::store
