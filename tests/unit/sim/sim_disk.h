#pragma once

#include <cstdint>
#include <exception>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/random.h"
#include "store/disk.h"

namespace waybill::sim {

/// Thrown by every operation from the moment the power fails. No product code catches it.
struct PowerCut : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "the power failed"; }
};

/// A directory in memory that keeps only what POSIX promises.
///
/// When the power fails, each sector of each unsynced write is kept or lost on its own, and so is
/// each unsynced change of a name; a rename is atomic. One thread uses it, and it must outlive its
/// files.
class SimDisk final : public store::Disk {
 public:
  static constexpr std::uint64_t kNoStep = std::numeric_limits<std::uint64_t>::max();

  /// May be changed at any time. A step is an operation that changes something: see `steps`.
  struct Faults {
    std::uint64_t power_fails_at = kNoStep;   ///< A write at this step may still land in part.
    std::uint64_t sync_fails_from = kNoStep;  ///< The next sync of a file fails, and as on Linux
                                              ///< its bytes stay readable but are never written.
    std::uint64_t capacity_bytes = 1ULL << 40U;
    std::uint64_t refusal_percent = 0;  ///< Of writes, creations, renames and removals.
    std::uint64_t cold_percent = 0;     ///< Of cached reads, unless the bytes were just fetched.
    std::uint64_t sector_bytes = 512;
    bool counts_orphans = false;  ///< A removed file takes space for as long as it is open.
  };

  using Contents = std::map<std::string, std::string>;

  /// `contents` are already synced.
  explicit SimDisk(std::uint64_t seed, const Contents& contents = {});

  Faults faults;

  [[nodiscard]] std::uint64_t steps() const { return steps_; }
  void cut_power() { faults.power_fails_at = steps_; }

  /// Settles all that was unsynced, as after a power cut. Files opened before must be closed.
  void power_on();

  /// Goes on after a `PowerCut` as if only the process had died: what was unsynced still is.
  void revive() { faults.power_fails_at = kNoStep; }

  /// What a reader would see now.
  [[nodiscard]] Contents contents() const;
  [[nodiscard]] std::uint64_t used_bytes() const;
  void flip_bit(const std::string& name, std::uint64_t bit);

  std::vector<std::string> list() override;
  std::shared_ptr<store::File> open(const std::string& name) override;
  std::shared_ptr<store::File> create(const std::string& name) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& name) override;
  void sync() override;
  std::uint64_t free_bytes() override;

 private:
  class OpenFile;

  struct Write {
    std::uint64_t position = 0;
    std::string bytes;
  };

  struct Inode {
    std::string cached;
    std::string synced;
    std::vector<Write> unsynced;
    std::vector<std::weak_ptr<store::File>> opened;
  };

  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  /// Either name may be empty.
  struct NameChange {
    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;

    void apply(Names& names) const;
  };

  void require_power() const;
  void step();
  void refuse_sometimes(std::string_view action, std::string_view name);
  void change(NameChange change);
  void settle(Inode& inode);

  Random random_;
  std::uint64_t steps_ = 0;
  Names names_;
  Names synced_names_;
  std::vector<std::weak_ptr<store::File>> orphans_;
  std::vector<NameChange> unsynced_changes_;
};

}  // namespace waybill::sim
