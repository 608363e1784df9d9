#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "store/disk.h"
#include "store/types.h"
#include "store/workers.h"

namespace waybill::store {

template <typename T>
struct LookUp {
  std::optional<T> found;
  bool deferred = false;
};

/// Reads files without making the owning thread wait for the device. The page cache is the cache:
/// what is not in it is fetched on the read worker, whose completion starts a new turn.
class Reader {
 public:
  explicit Reader(Workers& workers) : workers_(workers) {}

  /// Fills at least `needed` bytes of `out` and returns how many, or 0 if the read was deferred.
  /// With `IfCold::wait` it may be called from any thread.
  [[nodiscard]] std::size_t read(const std::shared_ptr<File>& file, std::uint64_t position,
                                 std::span<char> out, std::size_t needed, IfCold if_cold);

  /// Starts to bring these bytes into the page cache, unless that is already under way.
  void fetch(const std::shared_ptr<File>& file, std::uint64_t position, std::size_t bytes);
  [[nodiscard]] std::uint64_t fetches_ended() const { return fetches_ended_; }

 private:
  Workers& workers_;
  std::uint64_t fetches_ended_ = 0;
  std::set<std::pair<const File*, std::uint64_t>> fetching_;
};

}  // namespace waybill::store
