#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "store/disk.h"
#include "store/workers.h"

namespace waybill::cluster {

/// Writes a copy of the leader's files beside the store, which it leaves untouched.
class IncomingCopy {
 public:
  IncomingCopy(store::Disk& disk, store::Workers& workers);

  /// The pieces of one file come together and in order.
  void add(std::string_view name, std::string_view bytes);

  /// Whether the disk is behind, so that more should wait.
  [[nodiscard]] bool full() const;

  /// Call it after the last piece, until it says that all is synced. Throws what the disk threw.
  [[nodiscard]] bool finish();

  /// Gives back the space of a copy that will not be finished.
  void discard();

 private:
  /// Outlives this while jobs are left.
  struct Shared {
    store::Disk& disk;
    std::shared_ptr<store::File> file;  ///< Only the worker uses it, and the next two.
    std::string name;
    std::uint64_t position = 0;
    std::uint64_t unwritten = 0;
    std::exception_ptr error;
  };

  void submit(std::uint64_t weight, std::function<void(Shared&)> work);

  store::Workers& workers_;
  std::shared_ptr<Shared> shared_;
  bool finishing_ = false;
};

}  // namespace waybill::cluster
