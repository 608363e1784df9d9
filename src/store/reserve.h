#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "store/disk.h"

namespace waybill::store {

/// A file that only takes up space, so that there is some to give up when the disk is full. Any
/// thread may call it.
class Reserve {
 public:
  static constexpr const char* kFileName = "reserve";

  /// Takes over the file of an earlier process, and changes nothing.
  explicit Reserve(Disk& disk);

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// How often some of it has been given up.
  [[nodiscard]] std::uint64_t draws() const { return draws_; }

  /// Whether the last change to the disk was refused because nothing was left.
  [[nodiscard]] bool exhausted() const { return exhausted_; }
  void note_success() { exhausted_ = false; }

  /// If the disk refuses, it stays smaller.
  void resize(std::uint64_t bytes);
  /// Gives up enough for a write of that size. False if nothing is left.
  [[nodiscard]] bool draw(std::uint64_t bytes);

 private:
  void try_resize(std::uint64_t bytes);

  Disk& disk_;
  std::mutex mutex_;
  std::shared_ptr<File> file_;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> draws_ = 0;
  std::atomic<bool> exhausted_ = false;
};

[[nodiscard]] inline bool has_exhausted_reserve(Disk& disk) {
  return disk.reserve() != nullptr && disk.reserve()->exhausted();
}

/// The last resort of a follower that has no room for the log that would free its disk. If it is
/// cut short, what is left is either a whole store or plainly damaged. Requires a closed store.
void erase_store(Disk& disk);

/// Gives `disk` a reserve, whose file is not listed. An operation that finds the disk full draws
/// on it and tries again at once, which leaves another program little time to take the space.
[[nodiscard]] std::unique_ptr<Disk> with_reserve(std::shared_ptr<Disk> disk);

}  // namespace waybill::store
